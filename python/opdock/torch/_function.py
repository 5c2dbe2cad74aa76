"""Any plugin's ops, as functions of tensors."""

from typing import Any

from torch import Tensor

import opdock
from opdock import _native
from opdock.torch._custom_op import custom_op_for


class Function:
    """An op, as a differentiable function of tensors. It follows its host's reloads."""

    __name__: str
    version: str

    def __init__(self, host: opdock.Host, versions: str | None) -> None:
        self._host = host
        self._versions = versions
        self._usual_outputs: list[str] | None = None

    def _switch_to(self, op: _native.Op) -> None:
        custom = custom_op_for(op)
        self._usual_outputs = custom.schema.usual_outputs(self._usual_outputs)
        self._current = custom, custom.schema.output_positions(self._usual_outputs)
        custom.schema.document(self)

    def __call__(self, *inputs: Tensor | None, **named: Any) -> Any:
        current, usual_outputs = self._current
        arguments, results = current.arguments(usual_outputs, inputs, named)
        outputs = current.overload(*arguments)
        if isinstance(outputs, Tensor):
            return outputs
        return outputs[results[0]] if len(results) == 1 else tuple([outputs[index] for index in results])

    def custom_op(self, *inputs: Tensor | None, **named: Any) -> tuple[Any, tuple[Any, ...]]:
        """The custom op that this call would run, and its arguments, as `torch.library.opcheck` takes them."""
        current, usual_outputs = self._current
        return current.overload, current.arguments(usual_outputs, inputs, named)[0]

    def __deepcopy__(self, _memo: object) -> "Function":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._host is not opdock.default_host:
            raise TypeError(f"cannot pickle {self!r}, because it is not of opdock.default_host")
        return op, (self.__name__, self._versions or self.version.partition(".")[0])

    def __repr__(self) -> str:
        return f"<opdock.torch op {self.__name__} {self.version}>"


def op(name: str, version: str | None = None, host: opdock.Host = opdock.default_host) -> Function:
    """`version` is such as "1", "1.2" or "1.2.3". Without it, the function stays within the newest major version."""
    return host._follow(Function(host, version), name, version)


op.__module__ = "opdock.torch"  # A saved model names it so.

ops = opdock.default_host._namespace(op)
"""Each op of `opdock.default_host`, such as `ops.huber_loss`."""


def _find_all(event: opdock.Event | None = None) -> None:
    """torch.compile cannot trace the first lookup of an op, so none is left for later."""
    if event is None or event.kind == "loaded":
        for name in dir(ops):
            getattr(ops, name, None)


_find_all()
opdock.subscribe(_find_all)

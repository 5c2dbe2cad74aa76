"""Any plugin's ops, as functions of tensors."""

from typing import Any

from torch import Tensor
from torch.compiler import is_dynamo_compiling

import opdock
from opdock import _native
from opdock._adapter import function
from opdock._schema import Schema
from opdock.torch import _custom_op, _eager, _keys, _routes
from opdock.torch._build import Build
from opdock.torch._types import autocast


class Function(function.Function):
    """An op, as a differentiable function of tensors. It follows its host's reloads."""

    _framework = "torch"
    _key = ""

    def _build_of(self, op: _native.Op) -> Build:
        self._key = self._key or _keys.new_key(self, *self._name_and_range(Schema(op)))
        return Build(op, key=self._key)

    def _switch_to(self, op: _native.Op) -> None:
        before = self._key and self._current[0]
        super()._switch_to(op)
        if before:
            before.supersede()

    def __call__(self, *given: Tensor | None, **named: Any) -> Any:
        build, signature = self._current
        is_short = signature.usual_wanted and not is_dynamo_compiling()  # The call itself notices any other tracer.
        if is_short and (called := build.on_cpu.call(given, named, signature.usual_wanted, 0)):
            (outputs, varying), results = called, signature.usual_results
            if varying:
                return _eager.record_loss((build, outputs), *varying)
        else:
            inputs, settings, wanted, results = signature.read(given, named)
            outputs = _routes.run(build, inputs if build.reads_halves else autocast(inputs), settings, wanted)
        return outputs[results[0]] if len(results) == 1 else tuple([outputs[index] for index in results])

    def custom_op(self, *given: Tensor | None, **named: Any) -> tuple[Any, tuple[Any, ...]]:
        """The custom op that a graph has for this call, and its arguments, as `torch.library.opcheck` takes them."""
        build, signature = self._current
        inputs, settings, wanted, _ = signature.read(given, named)
        wanted |= build.wiring.needed_outputs if build.wiring else 0
        return _custom_op.overload, _custom_op.arguments(build.schema, build.key, 0, inputs, settings, wanted, None)


def op(name: str, version: str | None = None, host: opdock.Host = opdock.default_host) -> Function:
    """`version` is such as "1", "1.2" or "1.2.3". Without it, the function stays within the newest major version."""
    return host._follow(Function(host, version), name, version)


op.__module__ = "opdock.torch"  # A saved model names it so.

ops = opdock.default_host._namespace(op)
"""Each op of `opdock.default_host`, such as `ops.huber_loss`."""

function.look_up_each_op(ops)  # torch.compile cannot trace the first lookup of an op.

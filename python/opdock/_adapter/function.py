"""An op, as a function of a framework's tensors."""

from typing import Any

import opdock
from opdock import _native
from opdock._adapter.build import Build
from opdock._adapter.signature import Signature
from opdock._adapter.types import Settings, Tensors
from opdock._arrays import from_numbers
from opdock._schema import Schema


class Function:
    """It follows its host's reloads."""

    __name__: str
    version: str
    _framework: str

    def __init__(self, host: opdock.Host, versions: str | None) -> None:
        self._host = host
        self._versions = versions
        self._usual_outputs: list[str] | None = None

    def _build_of(self, op: _native.Op) -> Build:
        raise NotImplementedError

    def _run(self, build: Any, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
        raise NotImplementedError

    def _switch_to(self, op: _native.Op) -> None:
        build = self._build_of(op)
        self._usual_outputs = build.schema.usual_outputs(self._usual_outputs)
        self._current: tuple[Any, Signature] = build, Signature(build, self._usual_outputs)
        build.schema.document(self)

    def _name_and_range(self, schema: Schema) -> tuple[str, str]:
        return schema.name, self._versions or schema.version.partition(".")[0]

    def __call__(self, *given: Any, **named: Any) -> Any:
        build, signature = self._current
        inputs, settings, wanted, results = signature.read(given, named)
        outputs = self._run(build, inputs, settings, wanted)
        return outputs[results[0]] if len(results) == 1 else tuple([outputs[index] for index in results])

    def __deepcopy__(self, _memo: object) -> Any:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._host is not opdock.default_host:
            raise TypeError(f"cannot pickle {self!r}, because it is not of opdock.default_host")
        return getattr(opdock, self._framework).op, self._name_and_range(self._current[0].schema)

    def __repr__(self) -> str:
        return f"<opdock.{self._framework} op {self.__name__} {self.version}>"


def lists_as_arrays(schema: Schema, inputs: Tensors) -> Tensors:
    """As in `opdock.ops`, floats are float64, unless they stand beside a narrower floating tensor."""
    dtypes = [str(getattr(each, "dtype", "")) for each in inputs]
    is_narrow = any("float" in dtype and "float64" not in dtype for dtype in dtypes)
    first = ["float32" if is_narrow else "float64", "int64"]
    return tuple(
        from_numbers(each, port["name"], sorted(port["dtypes"], key=lambda dtype: dtype not in first))
        if isinstance(each, list | tuple | range | int | float)
        else each
        for port, each in zip(schema.inputs, inputs, strict=True)
    )


def look_up_each_op(ops: Any) -> None:
    """Now, and whenever a plugin is loaded."""

    def look_up(event: opdock.Event | None = None) -> None:
        if event is None or event.kind == "loaded":
            for name in dir(ops):
                getattr(ops, name, None)

    look_up()
    opdock.subscribe(look_up)

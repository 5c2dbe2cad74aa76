from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opdock import _native


@dataclass(frozen=True)
class Port:
    dtype: str
    shape: tuple[int | None, ...]
    """With None where the data decides."""


@dataclass(frozen=True)
class Node:
    op: str
    version: str
    file: Path


def _ports(types: Mapping[str, Any]) -> dict[str, Port]:
    return {name: Port(dtype, tuple(None if n < 0 else n for n in shape)) for name, (dtype, shape) in types.items()}


def _as_declared(name: str, numbers: Any, dtype: str) -> Any:
    import numpy as np  # Not at the top, where it would slow the start of the opdock program.

    found = np.asarray(numbers)
    if found.size and found.dtype.kind == "f" and "float" not in dtype:
        raise _native.Error(f"{name} is declared as {dtype}, but holds floating-point numbers")
    return np.asarray(numbers, dtype)


class Pipeline:
    """A planned pipeline, from `load`. Any threads may run it at once. It follows its host's reloads."""

    def __init__(self, native: _native.Pipeline) -> None:
        self._native = native

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Returns NumPy arrays. Lists and numbers take the declared dtypes, and undeclared inputs are ignored."""
        given = {}
        for name, (dtype, _) in self._native.inputs().items():
            if name in inputs:
                value = inputs[name]
                given[name] = (
                    _as_declared(name, value, dtype) if isinstance(value, list | tuple | int | float) else value
                )
        return self._native.run(given)

    @property
    def inputs(self) -> dict[str, Port]:
        return _ports(self._native.inputs())

    @property
    def outputs(self) -> dict[str, Port]:
        return _ports(self._native.outputs())

    @property
    def nodes(self) -> list[Node]:
        """What each node runs now."""
        return [Node(*node) for node in self._native.nodes()]

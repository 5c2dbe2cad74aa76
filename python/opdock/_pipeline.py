from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opdock import _native
from opdock._arrays import from_numbers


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
                is_numbers = isinstance(value, list | tuple | range | int | float)
                given[name] = from_numbers(value, name, [dtype]) if is_numbers else value
        return self._native.run(given)

    @property
    def inputs(self) -> dict[str, Port]:
        return _ports(self._native.inputs())

    @property
    def constants(self) -> dict[str, Port]:
        return _ports(self._native.constants())

    @property
    def outputs(self) -> dict[str, Port]:
        return _ports(self._native.outputs())

    @property
    def nodes(self) -> list[Node]:
        """What each node runs now."""
        return [Node(*node) for node in self._native.nodes()]

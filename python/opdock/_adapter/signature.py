"""An op's arguments, as a function of tensors takes them."""

from typing import Any

from opdock import _native
from opdock._adapter.build import Build
from opdock._adapter.types import Settings, Tensors
from opdock._schema import OUTPUTS


class Signature:
    """Turns a call's arguments into the order of one build's ports and attributes. torch.compile traces this."""

    def __init__(self, build: Build, usual_outputs: list[str]) -> None:
        schema = self._schema = build.schema
        self._input_count = len(schema.inputs)
        self._positions = {keyword: position for position, keyword in enumerate(schema.keywords)}
        self._required = [index for index, port in enumerate(schema.inputs) if not port["optional"]]
        self._usual = [(index, build.subjects[index] or 0) for index in schema.output_positions(usual_outputs)]
        self.usual_results = [index for index, _ in self._usual]
        self.usual_wanted = (
            0 if any(subject for _, subject in self._usual) else sum(1 << index for index in self.usual_results)
        )
        """The usual outputs' bits, or 0 if those depend on which inputs are given."""

    def read(self, given: tuple[Any, ...], named: dict[str, Any]) -> tuple[Tensors, Settings, int, list[int]]:
        """The inputs, the attributes, a bit for each wanted output, and the outputs to return."""
        schema, count = self._schema, self._input_count
        if len(given) > count:
            raise TypeError(f"{schema.name}() takes {count} inputs, and its attributes by name")
        values = [*given, *[None] * (len(self._positions) - len(given))]
        names = None
        for keyword, value in named.items():
            position = self._positions.get(keyword, -1)
            if position >= len(given):
                values[position] = value
            elif keyword == OUTPUTS:
                names = value
            else:
                raise TypeError(f"{schema.name}() cannot take {keyword}; its arguments are {schema.signature()}")
        for index in self._required:
            if values[index] is None:
                raise _native.BadCallError(f"{schema.title}: the input {schema.input_names[index]} is missing")

        results, wanted = [], 0
        for index, subject in self._usual if names is None else self._named_outputs(names):
            if values[subject] is not None:  # The gradient of an absent input is left out.
                results.append(index)
                wanted |= 1 << index
        return tuple(values[:count]), tuple(values[count:]), wanted, results

    def _named_outputs(self, names: list[str]) -> list[tuple[int, int]]:
        known = self._schema.output_names
        for name in names:
            if name not in known:
                raise _native.BadCallError(f"{self._schema.title}: it has no output {name!r}; it has {known}")
        return [(known.index(name), 0) for name in names]

"""Derives an op's backward pass from the wiring of its gradient op."""

from collections.abc import Callable, Sequence
from typing import Any

from opdock import _native
from opdock._schema import Schema

_Tensors = Sequence[Any]


class Wiring:
    """It is plain data, and keeps no plugin loaded."""

    detach = "detach"
    """How the framework's users stop a gradient."""

    def __init__(self, forward: Schema, gradient: Schema, wiring: _native.GradientWiring) -> None:
        self._forward = forward
        self.gradient_schema = gradient
        self.reads = wiring.reads
        self._attributes = wiring.attributes
        self.slopes = wiring.gradients
        """For each input: the gradient op's output that is its gradient."""
        self.upstreams = wiring.upstreams
        """For each output: the gradient op's input that takes its gradient."""
        self.offered = wiring.offered
        """For each output: the gradient op's output that gives it too."""
        self.saved_outputs = sum(
            1 << index
            for port, (kind, index) in zip(gradient.inputs, self.reads, strict=True)
            if kind == "output" and not port["optional"]
        )
        """A bit for each forward output that the gradient op must read."""

        self.needed_outputs = 0
        """A bit for each forward output that the gradient op cannot do without."""
        for port, (kind, index) in zip(gradient.inputs, self.reads, strict=True):
            if kind != "input" and not port["optional"]:
                self.needed_outputs |= 1 << index

    def zeros(self, like: Any) -> Any:
        """`like` is one of the `types` that the framework passes to `pull_back`."""
        raise NotImplementedError

    def past_dead_end(self, slopes: list[Any], upstream: Any, output: str) -> list[Any]:
        """A gradient has arrived at an output that has none."""
        raise _native.BadCallError(self.dead_end(output))

    def to_save(self, inputs: _Tensors, outputs: _Tensors) -> list[Any]:
        return [(inputs if kind == "input" else outputs)[index] for kind, index in self.reads if kind != "upstream"]

    def gradient_inputs(self, saved: _Tensors, types: _Tensors, upstreams: _Tensors) -> tuple[Any, ...]:
        """A gradient that did not arrive becomes zeros, if the gradient op must have it."""
        rest = iter(saved)
        inputs = []
        for port, (kind, index) in zip(self.gradient_schema.inputs, self.reads, strict=True):
            tensor = upstreams[index] if kind == "upstream" else next(rest)
            if tensor is None and kind == "upstream" and not port["optional"] and (like := types[index]) is not None:
                tensor = self.zeros(like)
            inputs.append(tensor)
        return tuple(inputs)

    def gradient_settings(self, settings: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple([None if index is None else settings[index] for index in self._attributes])

    def forward_inputs(self, of_gradient: _Tensors) -> tuple[Any, ...]:
        read = dict(zip(self.reads, of_gradient, strict=True))
        return tuple(read.get(("input", index)) for index in range(len(self.slopes)))

    def forward_settings(self, of_gradient: tuple[Any, ...]) -> tuple[Any, ...]:
        inherited = dict(zip(self._attributes, of_gradient, strict=True))
        return tuple(map(inherited.get, range(len(self._forward.attributes))))

    def wanted_for(self, needed: Sequence[bool]) -> int:
        """The gradient op's outputs, for the inputs that need a gradient."""
        wanted = 0
        for port, slope, is_needed in zip(self._forward.inputs, self.slopes, needed, strict=True):
            if is_needed and slope is None:
                raise _native.BadCallError(
                    f"{self._forward.title}: it has no gradient for {port['name']}; {self.detach} that input"
                )
            if is_needed and slope is not None:
                wanted |= 1 << slope
        return wanted

    def pull_back(
        self,
        run_gradient: Callable[[tuple[Any, ...], tuple[Any, ...], int], _Tensors],
        saved: _Tensors,
        settings: tuple[Any, ...],
        types: _Tensors,
        upstreams: _Tensors,
        needed: Sequence[bool],
    ) -> list[Any]:
        """The gradient of each input that needs one."""
        wanted = self.wanted_for(needed)
        if not wanted or all(upstream is None for upstream in upstreams):
            return [None] * len(needed)
        results = run_gradient(self.gradient_inputs(saved, types, upstreams), self.gradient_settings(settings), wanted)
        slopes = [
            results[slope] if is_needed and slope is not None else None
            for slope, is_needed in zip(self.slopes, needed, strict=True)
        ]
        for port, taker, upstream in zip(self._forward.outputs, self.upstreams, upstreams, strict=True):
            if taker is None and upstream is not None:
                slopes = self.past_dead_end(slopes, upstream, port["name"])
        return slopes

    def dead_end(self, output: str) -> str:
        return f"{self._forward.title}: no gradient flows through {output}; {self.detach} it"

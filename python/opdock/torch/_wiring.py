"""Derives an op's backward pass from the wiring of its gradient op."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock._schema import Schema
from opdock.torch._checks import require_zeros

_Tensors = Sequence[Tensor | None]
OutputTypes = list[tuple[Any, torch.dtype, torch.device] | None]


def types_of(outputs: _Tensors) -> OutputTypes:
    return [None if each is None else (each.shape, each.dtype, each.device) for each in outputs]


class Wiring:
    """It is plain data, and keeps no plugin loaded."""

    def __init__(self, forward: Schema, gradient: Schema, wiring: _native.GradientWiring) -> None:
        self._forward = forward
        self.gradient_schema = gradient
        self.reads = wiring.reads
        self._attributes = wiring.attributes
        self.slopes = wiring.gradients
        """For each input: the gradient op's output that is its gradient."""
        self.upstreams = wiring.upstreams
        """For each output: the gradient op's input that takes its gradient."""

        self.needed_outputs = 0
        """A bit for each forward output that the gradient op cannot do without."""
        for port, (kind, index) in zip(gradient.inputs, self.reads, strict=True):
            if kind != "input" and not port["optional"]:
                self.needed_outputs |= 1 << index

    def to_save(self, inputs: _Tensors, outputs: _Tensors) -> list[Tensor | None]:
        return [(inputs if kind == "input" else outputs)[index] for kind, index in self.reads if kind != "upstream"]

    def gradient_inputs(self, saved: _Tensors, types: OutputTypes, upstreams: _Tensors) -> tuple[Tensor | None, ...]:
        """A gradient that did not arrive becomes zeros, if the gradient op must have it."""
        rest = iter(saved)
        inputs = []
        for port, (kind, index) in zip(self.gradient_schema.inputs, self.reads, strict=True):
            tensor = upstreams[index] if kind == "upstream" else next(rest)
            if tensor is None and kind == "upstream" and not port["optional"] and (like := types[index]):
                tensor = torch.zeros(like[0], dtype=like[1], device=like[2])
            inputs.append(tensor)
        return tuple(inputs)

    def gradient_settings(self, settings: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple([None if index is None else settings[index] for index in self._attributes])

    def forward_settings(self, of_gradient: tuple[Any, ...]) -> tuple[Any, ...]:
        inherited = dict(zip(self._attributes, of_gradient, strict=True))
        return tuple(map(inherited.get, range(len(self._forward.attributes))))

    def wanted_for(self, needed: Sequence[bool]) -> int:
        """The gradient op's outputs, for the inputs that need a gradient."""
        wanted = 0
        for port, slope, is_needed in zip(self._forward.inputs, self.slopes, needed, strict=True):
            if is_needed and slope is None:
                raise _native.BadCallError(
                    f"{self._forward.title}: it has no gradient for {port['name']}; detach that input"
                )
            if is_needed and slope is not None:
                wanted |= 1 << slope
        return wanted

    def pull_back(
        self,
        run_gradient: Callable[[tuple[Tensor | None, ...], tuple[Any, ...], int], _Tensors],
        saved: _Tensors,
        settings: tuple[Any, ...],
        types: OutputTypes,
        upstreams: _Tensors,
        needed: Sequence[bool],
    ) -> list[Tensor | None]:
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
            if taker is None and upstream is not None and upstream.is_floating_point():
                # A compiled graph sends zeros for an output that nobody used, so only the values can tell.
                zero = require_zeros(upstream.detach(), self.dead_end(port["name"]))
                slopes = [None if slope is None else slope + zero.to(slope.dtype) for slope in slopes]
        return slopes

    def dead_end(self, output: str) -> str:
        return f"{self._forward.title}: no gradient flows through {output}; detach it"

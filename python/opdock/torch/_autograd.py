"""Derives an op's backward pass from the wiring of its gradient op."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock._schema import Schema
from opdock.torch._checks import require_zeros


class Backward:
    def __init__(
        self, forward: Schema, gradient: Schema, wiring: _native.GradientWiring, run_gradient: Callable[..., Any]
    ) -> None:
        self._forward = forward
        self._run_gradient = run_gradient
        self._sources = wiring.reads
        self._attributes = wiring.attributes
        self._slopes = wiring.gradients
        self._dead_ends = [index for index, taker in enumerate(wiring.upstreams) if taker is None]
        """The outputs whose gradients the gradient op cannot take."""

        self._optional_upstreams = {
            index
            for port, (kind, index) in zip(gradient.inputs, self._sources, strict=True)
            if kind == "upstream" and port["optional"]
        }

        self.needed_outputs = 0
        """A bit for each forward output that the gradient op cannot do without."""
        for port, (kind, index) in zip(gradient.inputs, self._sources, strict=True):
            if kind != "input" and not port["optional"]:
                self.needed_outputs |= 1 << index

    def setup_context(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        outputs = (output,) if isinstance(output, Tensor) else output
        ctx.settings = inputs[len(self._forward.inputs) :]
        ctx.output_types = [(each.shape, each.dtype, each.device) for each in outputs]
        ctx.set_materialize_grads(False)  # So that an output which nobody used shows.
        ctx.mark_non_differentiable(*(each for index, each in enumerate(outputs) if not self._was_computed(ctx, index)))
        saved = []
        for kind, index in self._sources:
            if kind == "input":
                saved.append(inputs[index])
            elif kind == "output":
                saved.append(outputs[index] if self._was_computed(ctx, index) else None)
        ctx.save_for_backward(*saved)

    def backward(self, ctx: Any, *upstreams: Tensor | None) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad
        wanted = 0
        for port, slope, is_needed in zip(self._forward.inputs, self._slopes, needed, strict=False):
            if is_needed and slope is None:
                raise _native.BadCallError(
                    f"{self._forward.title}: it has no gradient for {port['name']}; detach that input"
                )
            if is_needed and slope is not None:
                wanted |= 1 << slope

        saved = iter(ctx.saved_tensors)
        tensors = [
            self._upstream(ctx, index, upstreams[index]) if kind == "upstream" else next(saved)
            for kind, index in self._sources
        ]
        attributes = [None if index is None else ctx.settings[index] for index in self._attributes]
        results = self._run_gradient(*tensors, *attributes, wanted)
        results = (results,) if isinstance(results, Tensor) else results
        slopes = [
            results[slope] if is_needed and slope is not None else None
            for slope, is_needed in zip(self._slopes, needed, strict=False)
        ]
        for index in self._dead_ends:
            if upstreams[index] is not None and self._was_computed(ctx, index):
                # A compiled graph sends zeros for an output that nobody used, so only the values can tell.
                name = self._forward.outputs[index]["name"]
                zero = require_zeros(
                    upstreams[index], f"{self._forward.title}: no gradient flows through {name}; detach it"
                )
                slopes = [None if slope is None else slope + zero.to(slope.dtype) for slope in slopes]
        return (*slopes, *[None] * len(ctx.settings))

    def _upstream(self, ctx: Any, output: int, given: Tensor | None) -> Tensor | None:
        if not self._was_computed(ctx, output) or (given is None and output in self._optional_upstreams):
            return None
        shape, dtype, device = ctx.output_types[output]
        return torch.zeros(shape, dtype=dtype, device=device) if given is None else given

    def _was_computed(self, ctx: Any, output: int) -> bool:
        return bool(ctx.settings[-1] >> output & 1) or not self._forward.outputs[output]["optional"]


def refusal(schema: Schema, is_gradient: bool) -> Callable[..., None]:
    """The backward pass of an op that has no gradient op."""
    reason = (
        "its plugin gives no second derivatives through it" if is_gradient else "it has no gradient; detach its inputs"
    )

    def backward(ctx: Any, *upstreams: Tensor) -> None:
        raise _native.BadCallError(f"{schema.title}: {reason}")

    return backward

"""Derives an op's backward pass from the names of its gradient op's ports, as the ABI defines them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock._schema import GRADIENT, Schema
from opdock.torch._checks import require_zeros


def _positions(ports: list[dict[str, Any]], suffix: str = "") -> dict[str, int]:
    return {port["name"] + suffix: index for index, port in enumerate(ports)}


class Backward:
    def __init__(self, forward: Schema, gradient: Schema, run_gradient: Callable[..., Any]) -> None:
        self._forward = forward
        self._run_gradient = run_gradient
        inputs, outputs = _positions(forward.inputs), _positions(forward.outputs)
        upstreams = _positions(forward.outputs, GRADIENT)
        read = _positions(gradient.inputs)

        # Each of the gradient op's inputs is one of these three lists' entries.
        self._sources = [
            ("input", inputs[name])
            if name in inputs
            else ("output", outputs[name])
            if name in outputs
            else ("upstream", upstreams[name])
            for name in read
        ]
        attributes = _positions(forward.attributes)
        self._attributes = [attributes.get(attribute["name"]) for attribute in gradient.attributes]
        slopes = _positions(gradient.outputs)
        self._slopes = [slopes.get(port["name"] + GRADIENT) for port in forward.inputs]
        self._dead_ends = [index for name, index in upstreams.items() if name not in read]
        """The outputs whose gradients the gradient op cannot take."""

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
                raise _native.Error(f"{self._forward.title}: it has no gradient for {port['name']}; detach that input")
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
        if not self._was_computed(ctx, output):
            return None
        shape, dtype, device = ctx.output_types[output]
        return torch.zeros(shape, dtype=dtype, device=device) if given is None else given

    def _was_computed(self, ctx: Any, output: int) -> bool:
        return bool(ctx.settings[-1] >> output & 1) or not self._forward.outputs[output]["optional"]


def refusal(schema: Schema) -> Callable[..., None]:
    """The backward pass of an op that has no gradient op."""
    is_gradient = any(port["name"].endswith(GRADIENT) for port in schema.outputs)
    reason = "opdock has no second derivatives" if is_gradient else "it has no gradient; detach its inputs"

    def backward(ctx: Any, *upstreams: Tensor) -> None:
        raise _native.Error(f"{schema.title}: {reason}")

    return backward

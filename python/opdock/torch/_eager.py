"""Autograd for ordinary calls. Its messages, and PyTorch's profiler, show the names of these classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from opdock import _native
from opdock.torch import _higher_orders, _routes
from opdock.torch._build import Build, Settings, Tensors
from opdock.torch._wiring import types_of


class OpdockOp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Build, Settings, int], *inputs: Tensor | None) -> Tensors:
        build, settings, wanted = ctx.call = call
        ctx.set_materialize_grads(False)  # So that an output which nobody used shows.
        outputs = build.compute(inputs, settings, wanted)
        if build.wiring:
            ctx.save_for_backward(*build.wiring.to_save(inputs, outputs))
            ctx.types = types_of(outputs)
        elif _higher_orders.can_serve(build):
            ctx.save_for_backward(*inputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor | None) -> Tensors:
        build, settings, _ = ctx.call
        needed = ctx.needs_input_grad[1:]
        if _higher_orders.can_serve(build):
            return None, *_higher_orders.pull_back(build, ctx.saved_tensors, settings, upstreams, needed)
        gradient, wiring = build.differentiable()
        return None, *wiring.pull_back(
            partial(_routes.run, gradient), ctx.saved_tensors, settings, ctx.types, upstreams, needed
        )


class OpdockLoss(torch.autograd.Function):
    """A scalar loss whose gradients were found with its value, so that the backward pass only scales them.

    Large ones are saved tensors, after the inputs, so checkpointing drops them. Small ones are held as they are.
    """

    @staticmethod
    def forward(ctx: Any, call: tuple[Build, Any], *varying: Tensor) -> Any:
        ctx.build, (loss, ctx.to_save, ctx.held, ctx.settings, ctx.varying) = call
        return loss

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor) -> Tensors:
        saved = ctx.saved_tensors  # This raises if an input was changed in place.
        return waiting_slopes(ctx, saved, upstreams[0], 1.0, ()) or (None, *fresh_slopes(ctx, saved, upstreams[0]))


def waiting_slopes(ctx: Any, saved: Tensors, upstream: Tensor, factor: float, parts_of_last: Tensors) -> Any:
    """As `_native.scaled` gives them."""
    if is_dynamo_compiling():
        return None
    slopes, ctx.held = ctx.held, None  # They are given away, so another backward pass finds its own.
    # After a swap, checkpointing may have found them again with the new version.
    if slopes == () and not ctx.build.is_superseded:
        slopes = _native.unsaved(saved[len(ctx.build.schema.inputs) :])
    return slopes and _native.scaled(slopes, upstream, factor, parts_of_last)


def fresh_slopes(ctx: Any, saved: Tensors, upstream: Tensor) -> list[Tensor | None]:
    """Of the varying inputs, from the gradient op."""
    gradient, wiring = ctx.build.differentiable()
    inputs = saved[: len(ctx.build.schema.inputs)]
    upstreams = [upstream, *[None] * (len(wiring.upstreams) - 1)]
    needed = [bool(ctx.varying >> index & 1) for index in range(len(inputs))]
    slopes = wiring.pull_back(
        partial(_routes.run, gradient), wiring.to_save(inputs, ()), ctx.settings, types_of(upstreams), upstreams, needed
    )
    return [slope for slope, is_needed in zip(slopes, needed, strict=True) if is_needed]


def quick_apply(function: type[torch.autograd.Function]) -> Any:
    """`function.apply` prepares for the transforms, and its node looks up `backward`. Each costs a small op's time."""
    function._backward_cls.apply = function.backward  # type: ignore[attr-defined]
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


run: Callable[..., Tensors] = quick_apply(OpdockOp)
record_loss = quick_apply(OpdockLoss)

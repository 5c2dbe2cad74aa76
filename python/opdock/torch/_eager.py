"""Autograd for ordinary calls. A scalar loss finds its gradients with its value, so the backward pass only scales them."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from opdock.torch import _routes
from opdock.torch._build import Build, Settings, Tensors
from opdock.torch._context import are_plain, is_transforming
from opdock.torch._wiring import types_of


class OpdockOp(torch.autograd.Function):
    """Autograd's messages and PyTorch's profiler show this name."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Build, Settings, int, int], *inputs: Tensor | None) -> Tensors:
        build, settings, wanted, varying = ctx.call = call
        ctx.set_materialize_grads(False)  # So that an output which nobody used shows.
        if wanted == 1 and (both := build.on_cpu.run_with_gradients(inputs, settings, varying)):
            # As saved tensors, they are freed after the backward pass, and checkpointing does not keep them.
            ctx.save_for_backward(*inputs, *both[1:])
            ctx.has_slopes = ctx.in_one_pass = True
            return both[:1] + (None,) * (len(build.subjects) - 1)
        outputs = build.compute(inputs, settings, wanted)
        ctx.has_slopes = ctx.in_one_pass = False
        if build.wiring:
            ctx.save_for_backward(*build.wiring.to_save(inputs, outputs))
            ctx.types = types_of(outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor | None) -> tuple[Tensor | None, ...]:
        build, settings, _, _ = ctx.call
        saved = ctx.saved_tensors  # This raises if an input was changed in place.
        needed = ctx.needs_input_grad
        # After a swap, checkpointing may have found them again with the new version.
        if ctx.has_slopes and not build.is_superseded and (scale := _plain_scale(upstreams[0])):
            ctx.has_slopes = False  # They are given away, so another backward pass finds its own.
            slopes = iter(saved[len(needed) - 1 :])
            if scale == 1:
                return tuple([next(slopes).data if is_needed else None for is_needed in needed])
            return tuple([next(slopes).data.mul_(scale) if is_needed else None for is_needed in needed])

        gradient, wiring = build.differentiable()
        if ctx.in_one_pass:
            saved, ctx.types = wiring.to_save(saved, ()), types_of(upstreams)
        return None, *wiring.pull_back(
            partial(_routes.run, gradient), saved, settings, ctx.types, upstreams, needed[1:]
        )


def _plain_scale(upstream: Tensor | None) -> float:
    """0 where the gradient op must run. It also runs for 0, inf and NaN, since its kernel has its own rules for those."""
    if upstream is None or torch.is_grad_enabled() or is_transforming() or not are_plain(upstream):
        return 0
    scale: float = upstream.item()
    return scale if math.isfinite(scale) else 0


# Function.apply prepares for the transforms, which takes as long as a small op.
run = super(torch.autograd.Function, OpdockOp).apply  # type: ignore[misc]

"""An op under the transforms of torch.func, and under forward mode."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch.autograd import forward_ad

from opdock.torch import _batching, _higher_orders, _routes, _tangents
from opdock.torch._build import Build, Settings, Tensors
from opdock.torch._wiring import types_of


@dataclass(frozen=True)
class _Request:
    """A transform looks inside a tuple, but not inside this."""

    build: Build
    settings: Settings
    wanted: int


class OpdockTransformedOp(torch.autograd.Function):
    @staticmethod
    def forward(request: _Request, *inputs: Tensor | None) -> Tensors:
        outputs = _routes.run_bare(request.build, inputs, request.settings, request.wanted)
        return tuple(each if request.wanted >> index & 1 else None for index, each in enumerate(outputs))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], output: Tensors) -> None:
        ctx.request, *inputs = arguments
        ctx.types = types_of(output)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(each for each in output if each is not None and not each.is_floating_point()))
        wiring = ctx.request.build.wiring
        ctx.save_for_backward(*(wiring.to_save(inputs, output) if wiring else inputs))
        ctx.save_for_forward(*inputs, *output)

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor | None) -> Tensors:
        build, needed = ctx.request.build, ctx.needs_input_grad[1:]
        if _higher_orders.can_serve(build):
            return None, *_higher_orders.pull_back(build, ctx.saved_tensors, ctx.request.settings, upstreams, needed)
        gradient, wiring = build.differentiable()
        # The saved tensors may be of a transform that has ended, which only Function.apply can unwrap.
        return None, *wiring.pull_back(
            partial(run, gradient), ctx.saved_tensors, ctx.request.settings, ctx.types, upstreams, needed
        )

    @staticmethod
    def jvp(ctx: Any, _request: None, *tangents: Tensor | None) -> Tensors:
        request = ctx.request
        # PyTorch turns forward mode off here, which would lose the tangents of an outer jvp.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = tuple(None if each is None else forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
            inputs, outputs = saved[: len(tangents)], saved[len(tangents) :]
            return tuple(
                _tangents.Tangents(request.build, inputs, outputs, request.settings).along(tangents, request.wanted)
            )

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], request: _Request, *inputs: Tensor | None) -> tuple[Tensors, Any]:
        build = request.build
        outputs = _batching.mapped(
            build, partial(_routes.run, build), info.batch_size, in_dims[1:], inputs, request.settings, request.wanted
        )
        return outputs, tuple(None if each is None else 0 for each in outputs)


def can_serve() -> bool:
    """functionalize takes custom ops, and no autograd.Function."""
    level = _functorch.peek_interpreter_stack()
    return level is None or level.key() != _functorch.TransformType.Functionalize


def run(build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
    wanted |= build.wiring.needed_outputs if build.wiring else 0
    outputs: Tensors = OpdockTransformedOp.apply(_Request(build, settings, wanted), *inputs)
    return outputs


def run_unwrapped(build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors | None:
    """For the older vmap that `is_grads_batched` uses, which has no rule for a Python op. None if no input is of it."""
    is_batched = [isinstance(each, Tensor) and _functorch.is_legacy_batchedtensor(each) for each in inputs]
    if not any(is_batched):
        return None
    first = inputs[is_batched.index(True)]
    assert first is not None
    # At a level that a tensor does not have, this makes an axis of the given size.
    level, size = next(
        (at, size) for at in itertools.count(1) if (size := len(torch._remove_batch_dim(first, at, 0, 0)))
    )
    unwrapped = [
        torch._remove_batch_dim(each, level, size, 0) if each is not None and batched else each
        for each, batched in zip(inputs, is_batched, strict=True)
    ]
    axes = [0 if batched else None for batched in is_batched]
    outputs = _batching.mapped(build, partial(_routes.run, build), size, axes, tuple(unwrapped), settings, wanted)
    return tuple(None if each is None else torch._add_batch_dim(each, 0, level) for each in outputs)

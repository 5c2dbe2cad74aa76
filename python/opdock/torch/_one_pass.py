"""A reduced loss whose gradient is found in the same pass as its value, so that the backward pass only scales it."""

from typing import Any, cast

import torch
from torch import Tensor

from opdock.torch._function import Function


class _OnePass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradient_op: Function, named: dict[str, Any], scores: Tensor) -> Tensor:
        one = scores.new_ones(())
        ctx.overload, arguments = gradient_op.custom_op(scores, Loss_grad=one, **named)
        ctx.upstream_at = next(at for at, each in enumerate(arguments) if each is one)
        ctx.tensors_at = [at for at, each in enumerate(arguments) if isinstance(each, Tensor)]
        ctx.save_for_backward(*(arguments[at] for at in ctx.tensors_at))
        ctx.others = [None if isinstance(each, Tensor) else each for each in arguments]
        ctx.slopes, *_, loss = ctx.overload(*arguments)
        return cast(Tensor, loss)

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor) -> tuple[None, None, Tensor]:
        (upstream,) = upstreams
        saved = ctx.saved_tensors  # This raises if one was changed in place.
        slopes, ctx.slopes = ctx.slopes, None  # They are given away, so a later backward pass finds its own.
        if slopes is not None and not torch.is_grad_enabled():
            return None, None, slopes if upstream.item() == 1 else slopes.mul_(upstream)
        arguments = list(ctx.others)
        for at, tensor in zip(ctx.tensors_at, saved, strict=True):
            arguments[at] = upstream if at == ctx.upstream_at else tensor
        return None, None, ctx.overload(*arguments)[0]


def _may_take_one_pass(scores: Tensor, named: dict[str, Any]) -> bool:
    if torch.compiler.is_compiling() or torch._C._get_tracing_state() or torch._C._are_functorch_transforms_active():
        return False
    # A gradient in half precision would underflow before a loss scale reached it.
    is_plain = (
        type(scores) in (Tensor, torch.nn.Parameter)
        and scores.is_cpu
        and scores.dtype in (torch.float32, torch.float64)
    )
    others_vary = any(isinstance(each, Tensor) and each.requires_grad for each in named.values())
    is_wanted = scores.requires_grad and torch.is_grad_enabled()
    return is_plain and is_wanted and not others_vary and named["reduction"] != "none"


def loss_of(op: Function, gradient_op: Function, scores: Tensor, **named: Any) -> Tensor:
    """For an op from Logits, which are `scores`, to Loss."""
    if _may_take_one_pass(scores, named):
        return cast(Tensor, _OnePass.apply(gradient_op, named | {"outputs": ["Logits@GRAD", "Loss"]}, scores))
    return cast(Tensor, op(scores, **named))

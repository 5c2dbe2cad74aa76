"""A CRF's reduced log-likelihood as one node of autograd: joining its parameters would cost more than its kernel."""

import math
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock.torch import _eager
from opdock.torch._build import Build
from opdock.torch._function import ops

_SCORES = 0b11  # Emission and Transition


def joined(start: Tensor, end: Tensor, moves: Tensor, allowed: Tensor | None) -> Tensor:
    """The ops' Transition."""
    transition = torch.cat((start[None], end[None], moves))
    return transition if allowed is None else torch.where(allowed, transition, -math.inf)


def _tied_to(parameters: tuple[Tensor, Tensor, Tensor], transition: Tensor) -> Tensor:
    """The same values, with a gradient that reaches the parameters."""
    current = joined(*parameters, None).nan_to_num(0, 0, 0)
    return transition + (current - current.detach())


class CRFLogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Build, Any], *scores: Tensor) -> Any:
        ctx.build, (loss, ctx.to_save, ctx.held, ctx.settings, ctx.varying) = call
        ctx.parameters = scores[1:]  # Their joined copy is saved, so they may be changed in place, as in pytorch-crf.
        return loss

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor) -> Any:
        saved = ctx.saved_tensors
        if waiting := _eager.waiting_slopes(ctx, saved, upstreams[0], -1.0, ctx.parameters):
            return waiting
        inputs = saved[0], _tied_to(ctx.parameters, saved[1]), *saved[2:]
        of_emissions, of_transition = _eager.fresh_slopes(ctx, inputs, -upstreams[0])
        return (
            None,
            of_emissions,
            *(None if of_transition is None else of_transition[at] for at in (0, 1, slice(2, None))),
        )


_record = _eager.quick_apply(CRFLogLikelihood)


def log_likelihood(
    inputs: tuple[Tensor, Tensor, Tensor], named: dict[str, Any], parameters: tuple[Tensor, Tensor, Tensor]
) -> Any:
    """`inputs` are the op's, whose Transition is a copy of the parameters.

    None where the general way must be taken, which also explains a bad call and a likelihood that is not finite.
    """
    emissions, (start, end, moves) = inputs[0], parameters
    is_learning = emissions.requires_grad or moves.requires_grad or start.requires_grad or end.requires_grad
    build = ops.linear_chain_crf._current[0]
    try:
        called = build.on_cpu.call(inputs, named, 1, _SCORES if is_learning else 0)
    except _native.BadCallError:
        return None
    if called is None:
        return None
    found, varying = called
    if not _native.negate_finite(found[0]):
        return None
    return _record((build, found), emissions, start, end, moves) if varying else found[0]

"""The CRF on padded batches.

The end is one more tag, which no step may have. Each sweep then carries one vector: the score of arriving at each tag
from the last step that counted. As in the kernels, each step's peak is taken out, so Viterbi rounds as they do.
"""

import math
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock.torch._definitions.parts import NotDefinedError, reduced, steps_that_count, zero_unless
from opdock.torch._definitions.scan import Step, scan


def _best_step(arriving: Any, emission: Any, live: Any, moves: Any, floor: Any, _half: Any) -> tuple[Any, ...]:
    state = arriving + emission
    peak = state.amax(1, keepdim=True).maximum(floor)
    ways = (state - peak).unsqueeze(1) + moves
    return ways.amax(2).where(live, arriving), peak, ways.argmax(2)


def _summing_step(arriving: Any, emission: Any, live: Any, moves: Any, floor: Any, half: Any) -> tuple[Any, ...]:
    state = arriving + emission
    peak = state.amax(1, keepdim=True).maximum(floor).detach()
    ways = (state - peak).unsqueeze(1) + moves
    best = ways.amax(2).maximum(floor).detach()
    # The sum is at least 1 unless no way is open, and the logarithm of 0 would make the derivatives NaN.
    total = (ways - best.unsqueeze(2)).exp().sum(2).maximum(half).log() + best
    return total.where(live, arriving), peak, arriving


def _step_back(following: Any, sources: Any, live: Any) -> tuple[Any, ...]:
    tag = sources.gather(1, following)
    return tag.where(live, following), tag


class _Sweep:
    """Its tensors have the batch first."""

    def __init__(self, step: Step, emission: Tensor, transition: Tensor, live: Tensor) -> None:
        pad = torch.nn.functional.pad
        floor = max(torch.finfo(each).min for each in (emission.dtype, torch.float32))  # It is exported as a float32.
        # One more step, which is left out, because a loop may not be empty.
        emission = pad(pad(emission.masked_fill(~live.unsqueeze(2), 0), (0, 1), value=-math.inf), (0, 0, 0, 1))
        self.live_by_step = (pad(live.long(), (0, 1)) > 0).T.unsqueeze(2)
        start = pad(transition[0], (0, 1)) + emission.new_zeros((emission.shape[0], emission.shape[2]))
        into_each = pad(torch.cat([transition[2:].T, transition[1:2]]), (0, 1))
        constants = (into_each, emission.new_full((1,), floor), emission.new_full((1,), 0.5))
        arriving, peaks, self.by_step = scan(step, start, (emission.transpose(0, 1), self.live_by_step), constants)

        self.parts = torch.cat([peaks.masked_fill(~self.live_by_step, 0)[:, :, 0].T, arriving[:, -1:]], 1)
        """They add up to the score of the best path, or of all."""
        self.is_closed = _any(self.parts <= floor / 2)
        self.is_spoilt = _any(~(emission < math.inf).flatten(1)) | _any(~(transition < math.inf).reshape(1, -1))
        self.is_spoilt = self.is_spoilt & _any(live)

    def total(self) -> Tensor:
        total = self.parts.sum(1, keepdim=True)
        return total.masked_fill(self.is_closed, -math.inf).masked_fill(self.is_spoilt, math.nan)


def _any(flags: Tensor) -> Tensor:
    return flags.long().sum(1, keepdim=True) > 0


def _live_steps(emission: Tensor, length: Tensor | None, mask: Tensor | None) -> Tensor:
    if emission.dim() != 3:
        raise NotDefinedError("a packed batch")
    # PyTorch then records some shapes as fixed, and the file would fail on any other size.
    if any(isinstance(size, torch.SymInt) and size.node.hint == 1 for size in emission.shape):
        raise _native.BadCallError(
            "export a CRF with an example of at least 2 sequences and 2 steps, if those may vary"
        )
    return steps_that_count(emission, length, mask)


def crf_decoding(
    emission: Tensor, transition: Tensor, _offsets: None, length: Tensor | None, mask: Tensor | None
) -> tuple[Tensor, Tensor]:
    live = _live_steps(emission, length, mask)
    best = _Sweep(_best_step, emission, transition, live)
    end = best.by_step.new_full((emission.shape[0], 1), transition.shape[1])
    backwards = scan(_step_back, end, (best.by_step.flip(0), best.live_by_step.flip(0)))[1]
    tags = backwards.flip(0)[:-1, :, 0].T
    return tags.masked_fill(~live | best.is_closed | best.is_spoilt, -1), best.total()


def crf_marginals(
    emission: Tensor, transition: Tensor, _offsets: None, length: Tensor | None, mask: Tensor | None
) -> tuple[Tensor, Tensor]:
    live = _live_steps(emission, length, mask)
    reverse = torch.cat([transition[1:2], transition[:1], transition[2:].T])
    forward = _Sweep(_summing_step, emission, transition, live)
    backward = _Sweep(_summing_step, emission.flip(1), reverse, live.flip(1))
    beside = (forward.by_step[:-1] + backward.by_step[:-1].flip(0))[:, :, :-1].transpose(0, 1)
    is_zero = (~live | forward.is_closed).unsqueeze(2)
    marginals = (emission + beside).masked_fill(is_zero, 0).softmax(2).masked_fill(is_zero, 0)
    return marginals.masked_fill((forward.is_spoilt & live).unsqueeze(2), math.nan), forward.total()


def linear_chain_crf(
    emission: Tensor,
    transition: Tensor,
    label: Tensor | None,
    _offsets: None,
    length: Tensor | None,
    mask: Tensor | None,
    candidates: Tensor | None,
    *,
    ignore_index: int,
    unknown_index: int | None,
    reduction: str,
) -> Tensor:
    live = _live_steps(emission, length, mask)
    allowed = torch.ones_like(emission, dtype=torch.bool) if candidates is None else candidates
    if label is not None:
        label = label.long().reshape_as(live)
        live = live & (label != ignore_index)
    if label is not None and (candidates is None or unknown_index is not None):
        is_known = live if unknown_index is None else live & (label != unknown_index)
        tags = torch.arange(emission.shape[2], device=emission.device)
        tags = tags + zero_unless(is_known & ((label < 0) | (label >= emission.shape[2])))
        allowed = allowed & ((label.unsqueeze(2) == tags) | ~is_known.unsqueeze(2))
    every = _Sweep(_summing_step, emission, transition, live)
    gold = _Sweep(_summing_step, emission.masked_fill(~allowed, -math.inf), transition, live)
    # Step by step, since the two totals may be far larger than their difference.
    losses = (every.parts - gold.parts).masked_fill(gold.is_closed, 0).sum(1, keepdim=True)
    losses = losses + (-losses.detach()).clamp(min=0)  # Rounding may leave it below 0.
    losses = losses.masked_fill(gold.is_closed, math.inf).masked_fill(every.is_spoilt, math.nan)
    return reduced(losses, reduction, live if reduction == "token_mean" else None)

"""What several definitions need."""

import math

import torch
from torch import Tensor

from opdock.torch._context import is_exporting_onnx


class NotDefinedError(Exception):
    """Its text names what has no definition, such as "its input Offsets"."""


def zero_unless(is_bad: Tensor) -> Tensor:
    """ONNX cannot raise, but an index out of bounds fails a run. So this looks up a zero, or the entry after it."""
    position = is_bad.long().sum().clamp(max=1).reshape(1)
    return torch.zeros(1, dtype=torch.int64, device=is_bad.device).gather(0, position).reshape(())


def steps_that_count(like: Tensor, length: Tensor | None, mask: Tensor | None) -> Tensor:
    """`like` is [sequences, steps, ...]. No slice is taken for its shape alone, which ONNX Runtime 1.18 mishandles."""
    shape = like.shape[0], like.shape[1]
    live = like.new_ones(shape, dtype=torch.bool) if mask is None else mask.reshape(shape)
    if length is None:
        return live
    length = length.long().reshape(-1, 1)
    positions = like.new_ones(shape, dtype=torch.int64).cumsum(1)
    return live & (positions + zero_unless((length < 0) | (length > like.shape[1])) <= length)


def weighted(weight: Tensor | float, term: Tensor) -> Tensor:
    """A zero weight cancels an infinite term."""
    if not isinstance(weight, Tensor):
        return weight * term if weight else torch.zeros_like(term)
    return weight * term.masked_fill((weight == 0) & ~(term.abs() < math.inf), 0)


def softplus(x: Tensor) -> Tensor:
    if not is_exporting_onnx():
        return -torch.nn.functional.logsigmoid(-x)
    # ONNX has no log1p. The quotient undoes the rounding of the sum.
    small = (-x.abs()).exp()
    rounded = (1 + small) - 1
    return x.clamp(min=0) + torch.where(rounded == 0, small, (1 + small).log() * small / rounded)


def reduced(losses: Tensor, reduction: str, counts: Tensor | None = None, of_nothing: float = 0.0) -> Tensor:
    """A mean divides by the sum of `counts`, which are ones by default."""
    if reduction in ("none", "sum"):
        return losses if reduction == "none" else losses.sum()
    count = (torch.ones_like(losses) if counts is None else counts.to(losses.dtype)).sum()
    return (losses.sum() / count.masked_fill(count == 0, 1)).masked_fill(count == 0, of_nothing)

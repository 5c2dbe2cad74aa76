"""The other losses, with PyTorch's order of arguments and its default reduction. Nothing broadcasts."""

from typing import cast

import torch
from torch import Tensor

from opdock.torch._checks import mask_as_bool
from opdock.torch._function import ops


def matching(target: Tensor, scores: Tensor) -> Tensor:
    """Targets often come as integers or booleans, or in another precision."""
    if target.dtype == scores.dtype and target.dtype.is_floating_point:
        return target
    if scores.dtype == torch.float64:
        return target.double()
    return target if target.dtype in (torch.float16, torch.bfloat16) else target.float()


def huber_loss(input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    """As `torch.nn.functional.huber_loss`."""
    loss: Tensor = ops.huber_loss(input, matching(target, input), delta=delta, reduction=reduction)
    return loss


def log_loss(input: Tensor, target: Tensor, reduction: str = "mean", epsilon: float = 1e-4) -> Tensor:
    """The binary cross entropy of probabilities, with `epsilon` added inside each logarithm."""
    return cast(Tensor, ops.log_loss(input, matching(target, input), epsilon=epsilon, reduction=reduction))


def log_loss_with_logits(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """As `binary_cross_entropy_with_logits`, and right for infinite logits too."""
    return cast(Tensor, ops.log_loss_with_logits(input, matching(target, input), reduction=reduction))


def rank_loss(input1: Tensor, input2: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """RankNet's loss on pairs. `target` is 1 where the first ranks higher, 0 for the second, and 0.5 for a tie."""
    return cast(Tensor, ops.rank_loss(matching(target, input1), input1, input2, reduction=reduction))


def query_rank_loss(
    input: Tensor,
    target: Tensor,
    offsets: Tensor | None = None,
    reduction: str = "mean",
    weighting: str = "none",
    *,
    lengths: Tensor | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """RankNet over each query's pairs, or LambdaRank if `weighting` is "ndcg". Unreduced, it is [queries].

    `input` holds scores and `target` relevances. With `offsets`, query q has the rows from offsets[q] up to
    offsets[q + 1]. Without them, both are [queries, documents], and `lengths` or `mask` says which documents count.
    """
    live = None if mask is None else mask_as_bool(mask)
    loss: Tensor = ops.query_rank_loss(
        input, matching(target, input), offsets, lengths, live, weighting=weighting, reduction=reduction
    )
    return loss.squeeze(1) if reduction == "none" else loss


def label_smooth(input: Tensor, epsilon: float = 0.0, prior: Tensor | None = None) -> Tensor:
    """Mixes distributions over the last axis with a prior, which is uniform by default."""
    prior = None if prior is None else matching(prior, input)
    return cast(Tensor, ops.label_smooth(input, prior, epsilon=epsilon))


def label_smooth_cross_entropy(
    input: Tensor,
    target: Tensor,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    prior: Tensor | None = None,
) -> Tensor:
    """As `cross_entropy` with integer targets, but the classes are always the LAST axis. It stores no softmax."""
    prior = None if prior is None else matching(prior, input)
    loss: Tensor = ops.label_smooth_cross_entropy(
        input, target, prior, epsilon=label_smoothing, ignore_index=ignore_index, reduction=reduction
    )
    return loss

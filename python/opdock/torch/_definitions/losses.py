"""The losses. Each has its op's name, its inputs in their order, and its attributes by name."""

import math

import torch
from torch import Tensor

from opdock.torch._definitions.parts import reduced, softplus, steps_that_count, weighted, zero_unless


def huber_loss(x: Tensor, y: Tensor, *, delta: float, reduction: str) -> tuple[Tensor, Tensor]:
    residual = y - x
    slope = residual.clamp(-delta, delta)
    return reduced(slope * (residual - 0.5 * slope), reduction), residual


def log_loss(predicted: Tensor, labels: Tensor, *, epsilon: float, reduction: str) -> Tensor:
    # The ONNX exporter drops a sum with less than 1e-8, so epsilon is added at a larger scale.
    scale = 2.0 ** min(-math.frexp(epsilon)[1], 100)

    def term(weight: Tensor, probability: Tensor) -> Tensor:
        return weighted(weight, ((probability * scale + epsilon * scale) / scale).masked_fill(weight == 0, 1).log())

    return reduced(0 - term(labels, predicted) - term(1 - labels, 1 - predicted), reduction)


def weighted_log_loss_with_logits(
    logits: Tensor, labels: Tensor, weight: Tensor | None, positive_weight: Tensor | None, *, reduction: str
) -> Tensor:
    of_yes = labels if positive_weight is None else positive_weight * labels
    losses = weighted(of_yes, softplus(-logits)) + weighted(1 - labels, softplus(logits))
    return reduced(losses if weight is None else weighted(weight, losses), reduction)


def log_loss_with_logits(logits: Tensor, labels: Tensor, *, reduction: str) -> Tensor:
    return weighted_log_loss_with_logits(logits, labels, None, None, reduction=reduction)


def rank_loss(label: Tensor, left: Tensor, right: Tensor, *, reduction: str) -> Tensor:
    return log_loss_with_logits(left - right, label, reduction=reduction)


def _even_prior(rows: Tensor) -> Tensor:
    ones = rows.new_ones(rows.shape[-1])
    return ones / ones.sum()


def label_smooth(x: Tensor, prior: Tensor | None, *, epsilon: float) -> Tensor:
    return weighted(1 - epsilon, x) + weighted(epsilon, _even_prior(x) if prior is None else prior.flatten())


def _classes_last(tensor: Tensor, axis: int) -> Tensor:
    axis %= tensor.dim()
    return tensor.permute(*range(axis), *range(axis + 1, tensor.dim()), axis)


def _cross_entropies(logits: Tensor, target: Tensor) -> Tensor:
    return weighted(target, -logits.log_softmax(-1)).sum(-1)


def label_smooth_cross_entropy(
    logits: Tensor,
    label: Tensor,
    prior: Tensor | None,
    weight: Tensor | None,
    *,
    epsilon: float,
    ignore_index: int,
    reduction: str,
    axis: int,
    empty_mean_is_nan: bool,
) -> Tensor:
    logits = _classes_last(logits, axis)
    label = label.long().reshape(logits.shape[:-1])
    live = label != ignore_index
    label = label + zero_unless(live & ((label < 0) | (label >= logits.shape[-1])))
    classes = torch.arange(logits.shape[-1], device=logits.device)
    one_hot = ((label.unsqueeze(-1) == classes) & live.unsqueeze(-1)).to(logits.dtype)
    weights = 1 if weight is None else weight.flatten()
    target = label_smooth(one_hot, prior, epsilon=epsilon) * weights
    losses = _cross_entropies(logits.masked_fill(~live.unsqueeze(-1), 0), target).masked_fill(~live, 0)
    return reduced(losses, reduction, one_hot * weights, math.nan if empty_mean_is_nan else 0.0)


def soft_cross_entropy(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    *,
    epsilon: float,
    reduction: str,
    axis: int,
    empty_mean_is_nan: bool,
) -> Tensor:
    target = label_smooth(_classes_last(target, axis), None, epsilon=epsilon)
    losses = _cross_entropies(_classes_last(logits, axis), target if weight is None else target * weight.flatten())
    return reduced(losses, reduction, None, math.nan if empty_mean_is_nan else 0.0)


def query_rank_loss(
    score: Tensor,
    relevance: Tensor,
    offsets: Tensor | None,
    length: Tensor | None,
    mask: Tensor | None,
    *,
    weighting: str,
    reduction: str,
) -> Tensor:
    """Unlike the kernel, it holds every pair at once."""
    if offsets is None:
        live = steps_that_count(score, length, mask)
        losses = _losses_of_lists(score, relevance.reshape_as(score), live, weighting)
        return reduced(losses.unsqueeze(1), reduction)
    score, offsets = score.reshape(-1), offsets.long().reshape(-1)
    sizes = offsets[1:] - offsets[:-1]
    zero = zero_unless((sizes < 0).any() | (offsets[0] != 0) | (offsets[-1] != score.shape[0]))
    rows = torch.arange(score.shape[0], device=score.device) + zero
    is_member = (rows >= offsets[:-1, None]) & (rows < offsets[1:, None])
    live = steps_that_count(score[None], None, mask)
    of_rows = _losses_of_lists(
        score[None], relevance.reshape(1, -1), live, weighting, (rows >= offsets[1:, None]).sum(0)
    )
    return reduced(torch.where(is_member, of_rows, 0).sum(1, keepdim=True), reduction)


def _losses_of_lists(
    score: Tensor, relevance: Tensor, live: Tensor, weighting: str, queries: Tensor | None = None
) -> Tensor:
    """Of each list. If one list holds several `queries`, it gives each document's part instead."""
    score, relevance = score.masked_fill(~live, 0), relevance.masked_fill(~live, 0)
    together = live.unsqueeze(2) & live.unsqueeze(1)
    if queries is not None:
        together = together & (queries.unsqueeze(1) == queries)

    def gaps(values: Tensor) -> Tensor:
        return values.unsqueeze(2) - values.unsqueeze(1)

    def discounts_by(keys: Tensor) -> Tensor:
        own, other = keys.unsqueeze(2), keys.unsqueeze(1)
        is_later = gaps(torch.ones_like(keys, dtype=torch.int64).cumsum(1)) > 0
        ranks = (together & ((other > own) | ((other == own) & is_later))).to(keys.dtype).sum(2)
        return 1 / (ranks + 2).log()  # Their base cancels in the division by the ideal.

    weights = (together & (gaps(relevance) > 0)).to(score.dtype)
    if weighting == "ndcg":
        gains = torch.pow(2.0, relevance) - 1
        ideals = torch.where(together, (gains * discounts_by(relevance)).unsqueeze(1), 0).sum(2, keepdim=True)
        weights = weights * (gaps(gains) * gaps(discounts_by(score))).abs() / ideals.masked_fill(ideals == 0, 1)
    parts = weighted(weights, softplus(-gaps(score))).sum(2)
    return parts.sum(1) if queries is None else parts

"""Losses that take the place of PyTorch's own, argument for argument."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from opdock.torch._function import ops
from opdock.torch._losses import matching
from opdock.torch._missing_keys import FillsMissingKeys


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce not in (None, True) else "mean" if size_average in (None, True) else "sum"
        warnings.warn(f"size_average and reduce are deprecated; pass reduction={reduction!r}", stacklevel=3)
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction is {reduction!r}; it must be 'none', 'mean' or 'sum'")
    return reduction


def _as_pytorch_gives_it(loss: Tensor, dtype: torch.dtype) -> Tensor:
    """An op gives the loss of half-precision inputs in float32, which PyTorch does only under autocast."""
    if loss.dtype == dtype:
        return loss
    return loss.to(torch.promote_types(dtype, torch.float32) if torch.is_autocast_enabled(loss.device.type) else dtype)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.cross_entropy`. It stores no softmax, and takes logits of -inf with any target."""
    settings: dict[str, Any] = {
        "epsilon": label_smoothing,
        "reduction": _reduction(size_average, reduce, reduction),
        "axis": 1 if input.dim() > 1 else 0,
        "empty_mean_is_nan": True,
    }
    weight = None if weight is None else matching(weight, input)
    if not target.is_floating_point():
        labels = target.long() if target.dtype == torch.uint8 else target
        loss = ops.label_smooth_cross_entropy(input, labels, Weight=weight, ignore_index=ignore_index, **settings)
        return _as_pytorch_gives_it(loss, input.dtype)
    if target.dim() != input.dim():
        raise ValueError(
            f"the target is {target.dtype}, so it must hold probabilities in the input's shape {list(input.shape)}, "
            f"but has {list(target.shape)}; give class numbers as torch.int64"
        )
    if ignore_index >= 0:
        raise ValueError(f"ignore_index is {ignore_index}, but the target holds probabilities, and so no index")
    loss = ops.soft_cross_entropy(input, matching(target, input), weight, **settings)
    return _as_pytorch_gives_it(loss, torch.promote_types(input.dtype, target.dtype))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """As `torch.nn.functional.binary_cross_entropy_with_logits`, and right for infinite logits too."""
    reduction = _reduction(size_average, reduce, reduction)
    if target.shape != input.shape:
        raise ValueError(f"the target has shape {list(target.shape)} but the input has {list(input.shape)}")
    if weight is None and pos_weight is None and not target.requires_grad:
        loss = ops.log_loss_with_logits(input, matching(target, input), reduction=reduction)
    else:
        weights = [None if each is None else matching(each, input).expand_as(input) for each in (weight, pos_weight)]
        loss = ops.weighted_log_loss_with_logits(input, matching(target, input), *weights, reduction=reduction)
    if reduction == "mean" and input.numel() == 0:
        loss = loss + math.nan
    return _as_pytorch_gives_it(loss, target.dtype if target.is_floating_point() else input.dtype)


class CrossEntropyLoss(nn.CrossEntropyLoss, FillsMissingKeys):
    """As `torch.nn.CrossEntropyLoss`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class BCEWithLogitsLoss(nn.BCEWithLogitsLoss, FillsMissingKeys):
    """As `torch.nn.BCEWithLogitsLoss`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )

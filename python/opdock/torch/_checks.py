"""Checks of tensors' values. They are custom ops too, so that a graph can hold them, and none waits for a GPU."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock.torch._context import are_plain, is_exporting_onnx
from opdock.torch._definitions.parts import zero_unless
from opdock.torch._gold_paths import explain_infinite_loss
from opdock.torch._late_errors import when_on_cpu

_library = torch.library.Library("opdock", "FRAGMENT")


class ForbiddenPathWarning(RuntimeWarning):
    """A CRF was given tags that its constraints or scores rule out, so their likelihood is -inf and teaches nothing."""


def _define(signature: str, run: Any, fake: Any, mapped: Any) -> Any:
    """Saved programs hold the signature. `mapped` takes the op, the number of samples, their axes and its arguments."""
    name = _library.define(signature, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, run, "CompositeExplicitAutograd")
    overload = getattr(torch.ops.opdock, name).default
    torch.library.register_fake(overload, fake, lib=_library)
    if hasattr(torch.library, "register_vmap"):  # Before PyTorch 2.5, its own loop does this.
        torch.library.register_vmap(
            overload, lambda info, axes, *given: mapped(overload, info.batch_size, axes, *given), lib=_library
        )
    return overload


def _judge_mask(facts: Tensor, is_floating: bool) -> None:
    stray, live = facts.tolist()
    if stray != 0:
        raise ValueError(
            f"a mask must hold 1 for each step that counts and 0 for the others, but it holds {stray:g}; "
            "for an additive attention mask, pass mask == 0"
        )
    if is_floating and not live:
        message = "a mask is 0 everywhere, so no step counts; for an additive attention mask, pass mask == 0"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def _mask_as_bool(mask: Tensor) -> Tensor:
    live = mask.bool()
    is_usual = mask.is_cpu and torch.equal(live.to(mask.dtype), mask) and (not mask.is_floating_point() or live.any())
    if mask.numel() and not is_usual:
        strays = torch.where(mask == 1, 0, mask).float().flatten()
        facts = torch.stack([strays.gather(0, strays.abs().argmax()[None])[0], live.any().float()])
        is_floating = mask.is_floating_point()
        when_on_cpu(facts, lambda arrived: _judge_mask(arrived, is_floating))
    return live


_checked_mask = _define(
    "_mask_as_bool(Tensor mask) -> Tensor",
    _mask_as_bool,
    lambda mask: mask.bool(),
    lambda op, _, axes, mask: (op(mask), axes[0]),
)


def _as_bool_in_onnx(flags: Tensor) -> Tensor:
    flags = flags.float()
    return flags + zero_unless((flags != 0) & (flags != 1)).float() != 0


def mask_as_bool(mask: Tensor) -> Tensor:
    """Refuses any value but 0 and 1."""
    if mask.dtype == torch.bool:
        return mask
    if is_exporting_onnx():
        return _as_bool_in_onnx(mask)
    live: Tensor = (_mask_as_bool if are_plain(mask) else _checked_mask)(mask.detach())
    return live


def candidates_as_bool(candidates: Tensor) -> Tensor:
    if candidates.dtype == torch.bool:
        return candidates
    if is_exporting_onnx():
        return _as_bool_in_onnx(candidates)
    strays = (candidates != 0) & (candidates != 1)
    zero: Tensor = require_zeros(
        strays.float(), "candidates must hold 1 for each tag that a step may have, and 0 for the others"
    )
    return candidates + zero != 0


def _watch_gold_paths(
    loss: Tensor,
    scores: Tensor,
    transition: Tensor,
    tags: Tensor | None,
    mask: Tensor | None,
    candidates: Tensor | None,
    ignored: int,
    unknown: Any,
) -> Tensor:
    def evidence() -> tuple[Any, ...]:
        if candidates is not None:
            return (scores != -math.inf) & candidates, transition, tags, mask
        assert tags is not None
        gold_scores = scores.gather(2, tags.clamp(0, scores.shape[2] - 1).long()[..., None])
        return gold_scores[..., 0] != -math.inf, transition, tags, mask

    # A GPU's loss is judged later, when the caller may have reused these tensors.
    kept: Any = None if loss.is_cpu else [None if each is None else each.clone() for each in evidence()]

    def judge(arrived: Tensor) -> None:
        if math.inf in arrived.reshape(-1).tolist():
            is_open, moves, labels, live = kept or evidence()
            cause = explain_infinite_loss(is_open, moves, labels, live, ignored, unknown)
            warnings.warn(cause, ForbiddenPathWarning, stacklevel=1)

    when_on_cpu(loss, judge)
    return loss.new_zeros(())


def _watch_each_sample(op: Any, size: int, axes: tuple[Any, ...], loss: Tensor, *rest: Any) -> tuple[Tensor, None]:
    is_sound = size == 0 or (are_plain(loss) and loss.is_cpu and not (loss == math.inf).any())
    zero = torch.zeros((), dtype=loss.dtype, device=loss.device)
    for index in range(0 if is_sound else size):
        zero = zero + op(
            *(
                each if axis is None else each.select(axis, index)
                for each, axis in zip((loss, *rest), axes, strict=True)
            )
        )
    return zero, None


_watched = _define(
    "_watch_gold_paths(Tensor loss, Tensor scores, Tensor transition, Tensor? tags, Tensor? mask, "
    "Tensor? candidates, int ignored, int? unknown) -> Tensor",
    _watch_gold_paths,
    lambda loss, *_: loss.new_zeros(()),
    _watch_each_sample,
)


def watched_likelihood(loss: Tensor, scores: Tensor, transition: Tensor, *labelling: Any) -> Tensor:
    """Minus a CRF's loss. It warns of a loss of +inf, with its cause."""
    if are_plain(loss) and loss.is_cpu and math.isfinite(loss.detach().sum() if loss.dim() else loss.item()):
        return -loss
    if is_exporting_onnx():
        return -loss
    # It gives a zero, which is used so that no compiler drops the check.
    likelihood: Tensor = _watched(loss.detach(), scores.detach(), transition.detach(), *labelling) - loss
    return likelihood


def _require_zeros(gradient: Tensor, message: str) -> Tensor:
    def judge(arrived: Tensor) -> None:
        if arrived.item():
            raise _native.BadCallError(message)

    flows = gradient.any()
    when_on_cpu(flows, judge)
    return torch.where(flows, math.nan, 0).to(gradient.dtype)


require_zeros = _define(
    "_require_zeros(Tensor gradient, str message) -> Tensor",
    _require_zeros,
    lambda gradient, _: gradient.new_zeros(()),
    lambda op, _, axes, *given: (op(*given), None),
)
"""Raises unless all of a gradient is 0. It returns a zero, or on a GPU, whose error comes later, a NaN."""

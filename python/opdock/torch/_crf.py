"""A linear-chain CRF with the interface of pytorch-crf's."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from opdock.torch._checks import candidates_as_bool, mask_as_bool, watch_gold_paths
from opdock.torch._constraints import TagNames
from opdock.torch._distribution import CRFDistribution
from opdock.torch._function import ops
from opdock.torch._late_errors import check_errors
from opdock.torch._missing_keys import FillsMissingKeys
from opdock.torch._spans import Span, SpanTags

_REDUCTIONS = ("none", "sum", "mean", "token_mean")
_FIRST_SCORES = (-0.1, 0.1)


def _warn_of_missing_paths(scores: list[float]) -> None:
    if math.isfinite(sum(scores)):
        return
    for sequence, score in enumerate(scores):
        if not math.isfinite(score):
            cause = "every path is forbidden" if score < 0 else "a score is NaN or +inf, as an overflow gives"
            message = f"sequence {sequence} has no best path, so its tags are -1: {cause}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            return


class CRF(FillsMissingKeys):
    """A conditional random field, and a drop-in for `torchcrf.CRF`.

    Emissions are [steps, batch, tags], or [batch, steps, tags] with `batch_first`. Tags and masks have their first two
    axes. A step whose mask is off is left out, wherever it is, and its neighbours join.

    Args:
        num_tags: The number of tags.
        batch_first: Whether the batch is the first axis.
        constraints: What is allowed, as `tag_constraints` gives it. It is no part of the state dict.
        ignore_index: A step with this tag is left out too.
        unknown_index: A step with this tag stays, and the likelihood sums over the tags that it could have.
    """

    constraints: Tensor | None

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        constraints: Tensor | None = None,
        ignore_index: int = -100,
        unknown_index: int | None = None,
    ) -> None:
        if num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}")
        if constraints is not None and (constraints.dtype, constraints.shape) != (torch.bool, (num_tags + 2, num_tags)):
            raise ValueError(f"constraints must be bool {[num_tags + 2, num_tags]}, as tag_constraints gives them")
        super().__init__()
        self.num_tags = num_tags
        self.batch_first = batch_first
        self.ignore_index = ignore_index
        self.unknown_index = unknown_index
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        # No buffer: to_empty and from_pretrained leave one that is outside the state dict as unwritten memory.
        self.constraints = constraints
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in (self.start_transitions, self.end_transitions, self.transitions):
            nn.init.uniform_(parameter, *_FIRST_SCORES)

    def _fill(self, empty: Tensor, before: Tensor) -> None:
        empty.uniform_(*_FIRST_SCORES)

    def _apply(self, fn: Callable[[Tensor], Tensor], *more: Any, **named: Any) -> Any:
        super()._apply(fn, *more, **named)  # type: ignore[no-untyped-call]
        device = self.transitions.device
        if self.constraints is not None and not self.constraints.is_meta and device.type != "meta":
            self.constraints = self.constraints.to(device)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "constraints" not in self.__dict__:  # The first release pickled them as a buffer.
            self._non_persistent_buffers_set.discard("constraints")
            self.constraints = self._buffers.pop("constraints", None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_tags={self.num_tags})"

    def forward(
        self,
        emissions: Tensor,
        tags: Tensor | None = None,
        mask: Tensor | None = None,
        reduction: str = "sum",
        *,
        candidates: Tensor | None = None,
    ) -> Tensor:
        """The log-likelihood of the tags, so a loss is its negative. It is [batch] if `reduction` is "none".

        The other reductions are "sum", "mean" over sequences, and "token_mean" over the steps that count.
        Tags that the constraints forbid give -inf, and a `ForbiddenPathWarning` that says where.

        `candidates` is shaped as the emissions, and says which tags each step may have. The likelihood sums over them.
        The tags may then be None. If the module has an `unknown_index`, a step whose tag is known must have that tag
        too; otherwise the tags only say which steps are ignored.
        """
        self._check(emissions, tags=tags, mask=mask)
        if reduction not in _REDUCTIONS:
            raise ValueError(f"invalid reduction: {reduction}; the choices are {', '.join(_REDUCTIONS)}")
        if candidates is None and tags is None:
            raise TypeError("forward() needs tags, candidates or both")
        if candidates is not None and candidates.shape != emissions.shape:
            shapes = f"{tuple(emissions.shape)} and {tuple(candidates.shape)}"
            raise ValueError(f"the shapes of emissions and candidates must match, got {shapes}")
        scores, transition, live = self._batch(emissions, mask)
        labels = None if tags is None else self._swap_axes(tags if tags.dtype == torch.int32 else tags.long())
        allowed = None if candidates is None else self._swap_axes(candidates_as_bool(candidates))
        loss: Tensor = ops.linear_chain_crf(
            scores, transition, labels, Mask=live, Candidates=allowed, reduction=reduction, **self._label_settings()
        )
        watched = (loss.detach(), scores.detach(), transition.detach(), labels, live, allowed)
        likelihood: Tensor = watch_gold_paths(*watched, self.ignore_index, self.unknown_index) - loss
        return likelihood.squeeze(1) if reduction == "none" else likelihood

    def distribution(self, emissions: Tensor, mask: Tensor | None = None) -> CRFDistribution:
        """The distribution over each sequence's tags, with differentiable marginals, an entropy and samples."""
        self._check(emissions, mask=mask)
        return CRFDistribution(*self._batch(emissions, mask), self.batch_first, self._label_settings())

    @torch.no_grad()
    def spans(self, emissions: Tensor, names: TagNames, mask: Tensor | None = None) -> list[list[Span]]:
        """For each sequence, the entities that `decode` finds. `names` are the tags', as `tag_constraints` takes them.

        An entity's probability is that its steps have those tags, and that neither neighbour belongs to it.
        """
        self._check(emissions, mask=mask)
        span_tags = SpanTags(names, self.num_tags)
        scores, transition, live = self._batch(emissions, mask)
        paths, totals = ops.crf_decoding(scores, transition, Mask=live)
        _warn_of_missing_paths(totals.squeeze(1).tolist())
        found = span_tags.spans_in(paths, scores, transition, live)
        if emissions.is_cuda:
            check_errors()
        return found

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """For each sequence, the best tags of the steps that are on. With no best path, it warns and gives -1."""
        paths, scores = self.viterbi(emissions, mask)
        paths = self._swap_axes(paths).cpu()
        if emissions.is_cuda:
            check_errors()
        _warn_of_missing_paths(scores.tolist())
        if mask is None:
            return paths.tolist()
        live = self._swap_axes(mask).bool().cpu()
        return [path.tolist() for path in paths[live].split(live.sum(1).tolist())]

    @torch.no_grad()
    def viterbi(self, emissions: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The best tags, shaped as a mask and -1 where that is off, and their scores. It never waits for a GPU."""
        self._check(emissions, mask=mask)
        scores, transition, live = self._batch(emissions, mask)
        paths, totals = ops.crf_decoding(scores, transition, Mask=live)
        return self._swap_axes(paths), totals.squeeze(1)

    @torch.no_grad()
    def nbest(self, emissions: Tensor, n: int, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The n best paths along a new first axis, and their scores [batch, n]. Missing paths are -1 and -inf."""
        self._check(emissions, mask=mask)
        scores, transition, live = self._batch(emissions, mask)
        paths, totals = ops.crf_nbest(scores, transition, Mask=live, n=n)
        return paths if self.batch_first else paths.transpose(1, 2), totals

    @torch.no_grad()
    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Each tag's probability at each step, shaped as the emissions and 0 where masked. It has no gradient."""
        self._check(emissions, mask=mask)
        scores, transition, live = self._batch(emissions, mask)
        return self._swap_axes(ops.crf_marginals(scores, transition, Mask=live, outputs=["Marginals"]))

    def _label_settings(self) -> dict[str, int | None]:
        return {"ignore_index": self.ignore_index, "unknown_index": self.unknown_index}

    def _swap_axes(self, tensor: Tensor) -> Tensor:
        """Between this module's order and the op's, which has the batch first."""
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _batch(self, emissions: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        transition = torch.cat([self.start_transitions[None], self.end_transitions[None], self.transitions])
        if self.constraints is not None:
            transition = torch.where(self._allowed(self.constraints, transition), transition, -math.inf)
        if torch.float64 in (emissions.dtype, transition.dtype):
            emissions, transition = emissions.double(), transition.double()
        if mask is not None:
            mask = self._swap_axes(mask_as_bool(mask))
        return self._swap_axes(emissions), transition, mask

    def _allowed(self, constraints: Tensor, transition: Tensor) -> Tensor:
        if constraints.shape != transition.shape:
            raise ValueError(f"constraints must be {list(transition.shape)}, got {list(constraints.shape)}")
        if constraints.device == transition.device:
            return constraints
        if constraints.is_meta:
            raise ValueError(
                "the constraints were made on the meta device, and so have no values; "
                'make them with tag_constraints, or with device="cpu"'
            )
        moved = constraints.to(transition.device)
        # A loader that assigns the parameters moves nothing else.
        if not moved.is_meta and not torch.compiler.is_compiling() and not moved.is_inference():
            self.constraints = moved
        return moved

    def _check(self, emissions: Tensor, **per_step: Tensor | None) -> None:
        """Callers match on pytorch-crf's wording of these errors."""
        if emissions.dim() != 3:
            raise ValueError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.shape[2] != self.num_tags:
            raise ValueError(f"expected last dimension of emissions is {self.num_tags}, got {emissions.shape[2]}")
        for name, tensor in per_step.items():
            if tensor is not None and tensor.shape != emissions.shape[:2]:
                shapes = f"{tuple(emissions.shape[:2])} and {tuple(tensor.shape)}"
                raise ValueError(f"the first two dimensions of emissions and {name} must match, got {shapes}")
        tags = per_step.get("tags")
        if tags is not None and tags.is_floating_point():
            raise ValueError(f"tags must be integers, got {tags.dtype}")

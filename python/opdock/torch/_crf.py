"""A linear-chain CRF with the interface of pytorch-crf's."""

import itertools
import math
import operator
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from opdock import _native
from opdock._span import Span
from opdock.torch._checks import candidates_as_bool, mask_as_bool, watched_likelihood
from opdock.torch._constraints import TagNames
from opdock.torch._context import are_plain, is_exporting_onnx
from opdock.torch._crf_eager import joined, log_likelihood
from opdock.torch._decoder_pipeline import save_decoder
from opdock.torch._distribution import CRFDistribution
from opdock.torch._function import ops
from opdock.torch._late_errors import check_errors
from opdock.torch._missing_keys import FillsMissingKeys
from opdock.torch._path_scores import log_partitions, path_scores
from opdock.torch._spans import SpanTags

_SCALAR_REDUCTIONS = ("sum", "mean", "token_mean")
_REDUCTIONS = ("none", *_SCALAR_REDUCTIONS)
_FIRST_SCORES = (-0.1, 0.1)
_IGNORED = -100
_PARAMETERS = ("start_transitions", "end_transitions", "transitions")
_NAMES, _in_order = set(_PARAMETERS), operator.itemgetter(*_PARAMETERS)


def _warn_of_missing_paths(scores: list[float], stacklevel: int = 3) -> None:
    if math.isfinite(sum(scores)):
        return
    for sequence, score in enumerate(scores):
        if not math.isfinite(score):
            cause = "every path is forbidden" if score < 0 else "a score is NaN or +inf, as an overflow gives"
            message = f"sequence {sequence} has no best path, so its tags are -1: {cause}"
            warnings.warn(message, RuntimeWarning, stacklevel=stacklevel)
            return


def _refuse_in_onnx(method: str) -> None:
    if is_exporting_onnx():
        raise TypeError(
            f"CRF.{method} gives Python lists, which an ONNX graph cannot; call CRF.viterbi, which gives tensors"
        )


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
        ignore_index: int = _IGNORED,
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
        # pytorch-crf's pickles lack these.
        super().__setstate__({"ignore_index": _IGNORED, "unknown_index": None} | state)  # type: ignore[no-untyped-call]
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
        if mask is not None:
            mask = mask_as_bool(mask)
        if candidates is None and (quick := self._quick_likelihood(emissions, tags, mask, reduction)) is not None:
            return quick
        self._validate(emissions, tags=tags, mask=mask)
        if reduction not in _REDUCTIONS:
            raise ValueError(f"invalid reduction: {reduction}; the choices are {', '.join(_REDUCTIONS)}")
        if candidates is None and tags is None:
            raise TypeError("forward() needs tags, candidates or both")
        if candidates is not None and candidates.shape != emissions.shape:
            shapes = f"{tuple(emissions.shape)} and {tuple(candidates.shape)}"
            raise ValueError(f"the shapes of emissions and candidates must match, got {shapes}")
        if (
            candidates is None
            and tags is not None
            and (self._has_own_scores() or emissions.shape[0 if self.batch_first else 1] == 0)
        ):
            return self._score_less_normalizer(emissions, tags, mask, reduction)
        labels = None if tags is None else self._swap_axes(tags if tags.dtype == torch.int32 else tags.long())
        scores, transition, live = self._batch(emissions, mask)
        allowed = None if candidates is None else self._swap_axes(candidates_as_bool(candidates))
        loss: Tensor = ops.linear_chain_crf(
            scores, transition, labels, Mask=live, Candidates=allowed, reduction=reduction, **self._label_settings()
        )
        likelihood = watched_likelihood(
            loss, scores, transition, labels, live, allowed, self.ignore_index, self.unknown_index
        )
        return likelihood.squeeze(1) if reduction == "none" else likelihood

    def distribution(self, emissions: Tensor, mask: Tensor | None = None) -> CRFDistribution:
        """The distribution over each sequence's tags, with differentiable marginals, an entropy and samples."""
        self._validate(emissions, mask=mask)
        scores, transition, live = self._batch(emissions, mask)
        if not torch.is_grad_enabled():
            scores = scores.clone()  # Or a later use, with gradients on, would reach the caller's tensor.
        # A sample may hold any real tag, so none of those can stand for an ignored or unknown step.
        settings = {
            name: tag for name, tag in self._label_settings().items() if tag is None or not 0 <= tag < self.num_tags
        }
        return CRFDistribution(scores, transition, live, self.batch_first, settings)

    def spans(self, emissions: Tensor, names: TagNames, mask: Tensor | None = None) -> list[list[Span]]:
        """For each sequence, the entities that `decode` finds. `names` are the tags', as `tag_constraints` takes them.

        An entity's probability is that its steps have those tags, and that neither neighbour belongs to it.
        """
        _refuse_in_onnx("spans")
        self._validate(emissions, mask=mask)
        span_tags = SpanTags(names, self.num_tags)
        scores, transition, live = self._batch(emissions, mask, is_differentiable=False)
        paths, totals = ops.crf_decoding(scores, transition, Mask=live)
        _warn_of_missing_paths(totals.squeeze(1).tolist())
        found = span_tags.spans_in(paths, scores, transition, live)
        if emissions.is_cuda:
            check_errors()
        return found

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """For each sequence, the best tags of the steps that are on. With no best path, it warns and gives -1."""
        self._validate(emissions, mask=mask)
        if type(self)._viterbi_decode is not CRF._viterbi_decode:
            return self._viterbi_decode(*self._steps_first(emissions, mask))
        return self._best_tags(self._swap_axes(emissions), None if mask is None else self._swap_axes(mask))

    def viterbi(self, emissions: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The best tags, shaped as a mask and -1 where that is off, and their scores. It never waits for a GPU."""
        self._validate(emissions, mask=mask)
        scores, transition, live = self._batch(emissions, mask, is_differentiable=False)
        paths, totals = ops.crf_decoding(scores, transition, Mask=live)
        return self._swap_axes(paths), totals.squeeze(1)

    def nbest(self, emissions: Tensor, n: int, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The n best paths along a new first axis, and their scores [batch, n]. Missing paths are -1 and -inf."""
        self._validate(emissions, mask=mask)
        scores, transition, live = self._batch(emissions, mask, is_differentiable=False)
        paths, totals = ops.crf_nbest(scores, transition, Mask=live, n=n)
        return paths if self.batch_first else paths.transpose(1, 2), totals

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Each tag's probability at each step, shaped as the emissions and 0 where masked. It has no gradient."""
        self._validate(emissions, mask=mask)
        scores, transition, live = self._batch(emissions, mask, is_differentiable=False)
        return self._swap_axes(ops.crf_marginals(scores, transition, Mask=live, outputs=["Marginals"]))

    def save_pipeline(self, path: str | os.PathLike[str]) -> None:
        """Writes a pipeline that decodes as `viterbi` does, and beside it NAME.weights.safetensors.

        Its inputs are "emissions" and "mask", and its outputs "tags" and "score". They always have the batch first.
        """
        parameters, allowed = self._parts()
        transition = joined(*parameters, allowed)
        save_decoder(Path(path), transition.to(torch.promote_types(transition.dtype, torch.float32)))

    def _quick_likelihood(
        self, emissions: Tensor, tags: Tensor | None, mask: Tensor | None, reduction: str
    ) -> Tensor | None:
        """For the usual eager call on a CPU. The op checks the rest of the shapes."""
        if is_dynamo_compiling() or tags is None or reduction not in _SCALAR_REDUCTIONS or not emissions.is_cpu:
            return None
        if type(self) is not CRF and (self._has_own_scores() or type(self)._validate is not CRF._validate):
            return None
        if emissions.ndim != 3 or tags.ndim != 2 or (mask is not None and mask.ndim != 2):
            return None
        # A module's own lookup of a parameter is slow, but only that sees what pruning or a subclass put in its place.
        if type(self) is CRF and self._parameters.keys() == _NAMES and self.__dict__.keys().isdisjoint(_NAMES):
            parameters = _in_order(self._parameters)
        else:
            parameters = self.start_transitions, self.end_transitions, self.transitions
        transition = _native.joined_rows(parameters, self.constraints)  # It notices any other tracer.
        if transition is None:
            return None
        if not self.batch_first:
            emissions, tags, mask = emissions.transpose(0, 1), tags.T, None if mask is None else mask.T
        named = {
            "Mask": mask,
            "ignore_index": self.ignore_index,
            "unknown_index": self.unknown_index,
            "reduction": reduction,
        }
        likelihood: Tensor | None = log_likelihood((emissions, transition, tags), named, parameters)
        return likelihood

    def _label_settings(self) -> dict[str, int | None]:
        return {"ignore_index": self.ignore_index, "unknown_index": self.unknown_index}

    def _swap_axes(self, tensor: Tensor) -> Tensor:
        """Between this module's order and the op's, which has the batch first."""
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _batch(
        self, emissions: Tensor, mask: Tensor | None, is_differentiable: bool = True
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        live = None if mask is None else self._swap_axes(mask_as_bool(mask))
        return *self._scores(self._swap_axes(emissions), is_differentiable), live

    def _parts(self) -> tuple[tuple[Tensor, Tensor, Tensor], Tensor | None]:
        moves = self.transitions
        allowed = None if self.constraints is None else self._allowed(self.constraints, moves)
        return (self.start_transitions, self.end_transitions, moves), allowed

    def _scores(self, emissions: Tensor, is_differentiable: bool = True) -> tuple[Tensor, Tensor]:
        """The emissions and the ops' Transition, in dtypes that go together."""
        parameters, allowed = self._parts()
        is_quick = not is_differentiable and not torch.compiler.is_compiling()
        transition = _native.joined_rows(parameters, allowed) if is_quick else None
        if transition is None:
            transition = joined(*parameters, allowed)
        if not is_differentiable:
            emissions, transition = emissions.detach(), transition.detach()
        if torch.float64 in (emissions.dtype, transition.dtype):
            return emissions.double(), transition.double()
        return emissions, transition

    def _best_tags(self, emissions: Tensor, mask: Tensor | None) -> list[list[int]]:
        """The batch comes first."""
        _refuse_in_onnx("decode")
        if emissions.shape[0] == 0:
            return []
        live = None if mask is None else mask_as_bool(mask)
        paths, totals = ops.crf_decoding(*self._scores(emissions, is_differentiable=False), Mask=live)
        paths = paths.cpu()
        if emissions.is_cuda:
            check_errors()
        _warn_of_missing_paths(totals.squeeze(1).tolist(), stacklevel=4)
        if are_plain(paths, live):
            return _native.kept_rows(paths.numpy(), None if live is None else live.cpu().numpy())
        rows: list[list[int]] = paths.tolist()
        return (
            rows
            if live is None
            else [list(itertools.compress(*pair)) for pair in zip(rows, live.tolist(), strict=True)]
        )

    # pytorch-crf's subclasses call or replace the next three. Their tensors always have the steps first.

    def _compute_score(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """[batch]: the score of the tags."""
        live = mask_as_bool(mask) & (tags != self.ignore_index)
        return path_scores(*self._scores(emissions.transpose(0, 1)), tags.T, live.T)

    def _compute_normalizer(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """[batch]: log Z."""
        return log_partitions(*self._scores(emissions.transpose(0, 1)), mask_as_bool(mask).T)

    def _viterbi_decode(self, emissions: Tensor, mask: Tensor) -> list[list[int]]:
        return self._best_tags(emissions.transpose(0, 1), mask.T)

    def _has_own_scores(self) -> bool:
        own = type(self)
        return own._compute_score is not CRF._compute_score or own._compute_normalizer is not CRF._compute_normalizer

    def _steps_first(self, emissions: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        live = emissions.new_ones(emissions.shape[:2], dtype=torch.bool) if mask is None else mask_as_bool(mask)
        return (emissions.transpose(0, 1), live.T) if self.batch_first else (emissions, live)

    def _score_less_normalizer(self, emissions: Tensor, tags: Tensor, mask: Tensor | None, reduction: str) -> Tensor:
        emissions, live = self._steps_first(emissions, mask)
        tags = tags.T if self.batch_first else tags
        live = live & (tags != self.ignore_index)
        likelihoods = self._compute_score(emissions, tags, live) - self._compute_normalizer(emissions, live)
        if reduction in ("none", "sum"):
            return likelihoods if reduction == "none" else likelihoods.sum()
        return likelihoods.sum() / (max(len(likelihoods), 1) if reduction == "mean" else live.sum().clamp(min=1))

    def _allowed(self, constraints: Tensor, transition: Tensor) -> Tensor:
        if constraints.shape != (self.num_tags + 2, self.num_tags):
            raise ValueError(f"constraints must be {[self.num_tags + 2, self.num_tags]}, got {list(constraints.shape)}")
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

    def _validate(self, emissions: Tensor, tags: Tensor | None = None, mask: Tensor | None = None) -> None:
        """Callers match on pytorch-crf's wording of these errors."""
        if emissions.dim() != 3:
            raise ValueError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.shape[2] != self.num_tags:
            raise ValueError(f"expected last dimension of emissions is {self.num_tags}, got {emissions.shape[2]}")
        for name, tensor in (("tags", tags), ("mask", mask)):
            if tensor is not None and tensor.shape != emissions.shape[:2]:
                shapes = f"{tuple(emissions.shape[:2])} and {tuple(tensor.shape)}"
                raise ValueError(f"the first two dimensions of emissions and {name} must match, got {shapes}")
        if tags is not None and tags.is_floating_point():
            raise ValueError(f"tags must be integers, got {tags.dtype}")

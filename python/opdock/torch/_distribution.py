"""A CRF's paths as one of PyTorch's distributions."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.distributions import Distribution, constraints, register_kl
from torch.distributions.utils import lazy_property

from opdock.torch._checks import require_zeros
from opdock.torch._function import ops


class CRFDistribution(Distribution):
    """The distribution over each sequence's tags, as `CRF.distribution` gives it.

    Its batch is the sequences, and an event is one sequence's tags, with -1 where the mask is off. Tags and marginals
    have their axes in the module's order, so without `batch_first` the steps come before the batch.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(
        self, scores: Tensor, transition: Tensor, live: Tensor | None, batch_first: bool, label_settings: dict[str, Any]
    ) -> None:
        """The tensors are as the ops take them."""
        super().__init__(scores.shape[:1], scores.shape[1:2], validate_args=False)
        self._scores = scores
        self._transition = transition
        self._live = live
        self._batch_first = batch_first
        self._label_settings = label_settings

    def __repr__(self) -> str:
        sequences, steps, tags = self._scores.shape
        return f"{type(self).__name__}(sequences={sequences}, steps={steps}, tags={tags})"

    @property
    def support(self) -> Any:
        return constraints.independent(constraints.integer_interval(-1, self._scores.shape[2] - 1), 1)

    @lazy_property
    def log_partition(self) -> Tensor:
        """[batch]: the logarithm of the summed weight of all paths."""
        return _log_partition(self._scores, self._transition, self._live)

    @lazy_property
    def marginals(self) -> Tensor:
        """Each tag's probability at each step, shaped as the emissions and 0 where masked."""
        marginals: Tensor = ops.crf_marginals(self._scores, self._transition, Mask=self._live)[0]
        return marginals if self._batch_first else marginals.transpose(0, 1)

    @lazy_property
    def mode(self) -> Tensor:
        """The likeliest tags. It has no gradient."""
        return self._swap_axes(ops.crf_decoding(self._scores.detach(), self._transition.detach(), Mask=self._live)[0])

    def entropy(self) -> Tensor:
        """[batch], in nats."""
        entropy: Tensor = ops.crf_entropy(self._scores, self._transition, Mask=self._live)
        return entropy.squeeze(1)

    def log_prob(self, value: Tensor) -> Tensor:
        """[..., batch], for tags that are shaped as a mask, after any leading axes such as `sample` gives."""
        if value.is_floating_point():
            raise ValueError(f"tags must be integers, got {value.dtype}")
        if value.dim() < 2 or self._swap_axes(value).shape[-2:] != self._scores.shape[:2]:
            wanted = tuple(self._scores.shape[:2])[:: 1 if self._batch_first else -1]
            raise ValueError(f"the last two dimensions of the tags must be {wanted}, got {tuple(value.shape)}")
        tags = self._swap_axes(value if value.dtype == torch.int32 else value.long())
        if tags.numel() == 0:
            return self.log_partition.expand(tags.shape[:-1])

        def for_each_sample(tensor: Tensor) -> Tensor:
            return tensor.expand(*tags.shape[:-2], *tensor.shape).flatten(0, tags.dim() - 2)

        loss: Tensor = ops.linear_chain_crf(
            for_each_sample(self._scores),
            self._transition,
            tags.flatten(0, -2),
            Mask=None if self._live is None else for_each_sample(self._live),
            **self._label_settings,
        )
        return -loss.reshape(tags.shape[:-1])

    @torch.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Tags shaped as a mask, after `sample_shape`. They follow PyTorch's seed, and have no gradient."""
        shape = self._scores.shape[:2]
        dtype = torch.promote_types(self._scores.dtype, torch.float32)
        noise = torch.rand(math.prod(sample_shape), *shape, dtype=dtype, device=self._scores.device)
        paths = ops.crf_sample(self._scores, self._transition, noise, Mask=self._live)
        return self._swap_axes(paths.reshape(*sample_shape, *shape))

    def _swap_axes(self, tags: Tensor) -> Tensor:
        return tags if self._batch_first else tags.transpose(-2, -1)

    def _steps_that_count(self) -> Tensor:
        return self._scores.new_ones(self._scores.shape[:2], dtype=torch.bool) if self._live is None else self._live


def _log_partition(scores: Tensor, transition: Tensor, live: Tensor | None) -> Tensor:
    log_partition: Tensor = ops.crf_marginals(scores, transition, Mask=live)[1]
    return log_partition.squeeze(1)


@register_kl(CRFDistribution, CRFDistribution)  # type: ignore[untyped-decorator]
def _kl_divergence(p: CRFDistribution, q: CRFDistribution) -> Tensor:
    if p._scores.shape != q._scores.shape:
        raise ValueError(f"a KL divergence needs the same sequences, steps and tags, got {p} and {q}")
    differences = (p._steps_that_count() != q._steps_that_count()).float()
    zero = require_zeros(differences, "a KL divergence needs the same mask in both distributions")
    # It is a small difference of large numbers when the two are close.
    first, second = ((each._scores.double(), each._transition.double()) for each in (p, q))
    leads = [torch.where(a == -math.inf, 0, a - b) for a, b in zip(first, second)]  # noqa: B905 (PyTorch 2.4 cannot trace `strict`)
    lead = ops.crf_expected_score(*first, *leads, Mask=p._live).squeeze(1) + zero
    divergence = lead - _log_partition(*first, p._live) + _log_partition(*second, p._live)
    dtype = torch.promote_types(torch.promote_types(p._scores.dtype, q._scores.dtype), torch.float32)
    return torch.where(lead == math.inf, math.inf, divergence.clamp(min=0)).to(dtype)

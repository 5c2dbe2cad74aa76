"""The two halves of a CRF's log-likelihood. The tensors are as the ops take them, with the batch first."""

import math

import torch
from torch import Tensor

from opdock.torch._function import ops

_START, _END, _FIRST_MOVE = range(3)


def path_scores(emissions: Tensor, transition: Tensor, tags: Tensor, live: Tensor) -> Tensor:
    """A step that is not live is left out, and its neighbours join."""
    dtype = torch.promote_types(torch.promote_types(emissions.dtype, transition.dtype), torch.float32)
    tags = torch.where(live, tags.long(), 0)
    steps = torch.arange(tags.shape[1], device=tags.device)
    latest = torch.where(live, steps, -1).cummax(1).values
    rows_after = torch.where(latest < 0, _START, _FIRST_MOVE + tags.gather(1, latest.clamp(min=0)))
    rows_before = torch.cat([torch.full_like(rows_after[:, :1], _START), rows_after[:, :-1]], 1)
    gains = emissions.gather(2, tags[..., None])[..., 0].to(dtype) + transition[rows_before, tags]
    last_rows = rows_after[:, -1]
    ends = torch.where(last_rows == _START, 0, transition[_END][(last_rows - _FIRST_MOVE).clamp(min=0)])
    return torch.where(live, gains, 0).sum(1) + ends


def log_partitions(emissions: Tensor, transition: Tensor, live: Tensor) -> Tensor:
    """As the best path's score plus its loss, because the loss has second derivatives."""
    if emissions.shape[0] == 0:
        return emissions.sum((1, 2))
    best, best_scores = ops.crf_decoding(emissions.detach(), transition.detach(), Mask=live)
    loss = ops.linear_chain_crf(emissions, transition, best, ignore_index=-1)
    log_partition = loss[:, 0] + path_scores(emissions, transition, best, best >= 0)
    # Without a best path, its score says whether that is for a NaN or for a lack of paths.
    return torch.where(best_scores[:, 0].abs() < math.inf, log_partition, best_scores[:, 0])

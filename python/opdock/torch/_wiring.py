"""PyTorch's part in a backward pass."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from opdock._adapter import wiring
from opdock.torch._checks import require_zeros


def types_of(outputs: Sequence[Tensor | None]) -> list[Any]:
    return [None if each is None else (each.shape, each.dtype, each.device) for each in outputs]


class Wiring(wiring.Wiring):
    def zeros(self, like: Any) -> Tensor:
        return torch.zeros(like[0], dtype=like[1], device=like[2])

    def past_dead_end(self, slopes: list[Any], upstream: Tensor, output: str) -> list[Any]:
        if not upstream.is_floating_point():
            return slopes
        # A compiled graph sends zeros for an output that nobody used, so only the values can tell.
        zero = require_zeros(upstream.detach(), self.dead_end(output))
        return [None if slope is None else slope + zero.to(slope.dtype) for slope in slopes]

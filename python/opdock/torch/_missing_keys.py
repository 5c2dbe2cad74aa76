"""For a tensor that a checkpoint lacks, `from_pretrained` puts in unwritten memory, and fills only some layers."""

import math
import traceback
from typing import Any

import torch
from torch import Tensor, nn


def _is_replacing_missing_keys() -> bool:
    """Only the caller tells that memory from a tensor of the user's, which must never be touched."""
    return any("_missing_keys_from_meta" in frame.f_code.co_name for frame, _ in traceback.walk_stack(None))


class FillsMissingKeys(nn.Module):
    def _fill(self, empty: Tensor, before: Tensor) -> None:
        """With what the module was built with. If that never had values, NaN shows it."""
        if before.is_meta:
            empty.fill_(math.nan)
        else:
            empty.copy_(before)

    def __setattr__(self, name: str, value: Any) -> None:
        before = self.__dict__.get("_parameters", {}).get(name, self.__dict__.get("_buffers", {}).get(name))
        if before is not None and isinstance(value, Tensor) and _is_replacing_missing_keys():
            with torch.no_grad():
                self._fill(value, before)
        super().__setattr__(name, value)

"""A custom op would drop a tangent without a word, so a traced graph refuses forward-mode derivatives."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from opdock import _native


class RefusingTangents:
    """Stands in for the library in `register_autograd`, and guards the kernel that it registers.

    Every transform and every compiler calls that kernel, with the tensors of its own level.
    """

    def __init__(self, library: torch.library.Library) -> None:
        self._library = library

    def impl(self, name: str, kernel: Callable[..., Any], *more: Any, **named: Any) -> None:
        def guarded(keys: Any, function: str, order: int, ports: str, inputs: list[torch.Tensor], *rest: Any) -> Any:
            if forward_ad._current_level >= 0 and any(
                forward_ad.unpack_dual(each).tangent is not None for each in inputs
            ):
                raise _native.BadCallError(
                    f"{function.split()[0]}: a traced graph has no forward-mode derivatives of it; run it eagerly"
                )
            return kernel(keys, function, order, ports, inputs, *rest)

        self._library.impl(name, guarded, *more, **named)

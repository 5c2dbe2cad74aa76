"""A custom op would drop a tangent without a word, so forward-mode derivatives are refused."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from opdock import _native


class RefusingTangents:
    """Stands in for the library in `register_autograd`, and guards the kernel that it registers.

    Every transform and every compiler calls that kernel, with the tensors of its own level.
    """

    def __init__(self, library: torch.library.Library, title: str) -> None:
        self._library = library
        self._title = title

    def impl(self, name: str, kernel: Callable[..., Any], *more: Any, **named: Any) -> None:
        def guarded(*arguments: Any) -> Any:
            if forward_ad._current_level >= 0:
                self._refuse_tangents(arguments)
            return kernel(*arguments)

        self._library.impl(name, guarded, *more, **named)

    def _refuse_tangents(self, arguments: tuple[Any, ...]) -> None:
        for each in arguments:
            if isinstance(each, torch.Tensor) and forward_ad.unpack_dual(each).tangent is not None:
                raise _native.BadCallError(
                    f"{self._title}: opdock has no forward-mode derivatives; use backward, or detach"
                )

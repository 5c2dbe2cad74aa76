"""Tensors' devices and dtypes, before an op sees them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from opdock import _native
from opdock._schema import Schema


def require_one_device(schema: Schema, devices: Sequence[torch.device | None]) -> None:
    for port, device in zip(schema.inputs, devices, strict=True):
        if device is not None and device != devices[0]:
            places = f"{port['name']} is on {device}, but {schema.inputs[0]['name']} is on {devices[0]}"
            raise _native.BadCallError(f"{schema.title}: {places}")


def autocast(inputs: tuple[Tensor | None, ...]) -> tuple[Tensor | None, ...]:
    """For an op that cannot read half precision itself."""
    return tuple(
        [
            each.float()
            if isinstance(each, Tensor)
            and each.dtype in (torch.float16, torch.bfloat16)
            and not each.is_meta
            and torch.is_autocast_enabled(each.device.type)
            else each
            for each in inputs
        ]
    )

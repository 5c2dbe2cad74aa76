"""Tensors' dtypes and devices, as the host's errors name them."""

from collections.abc import Sequence

import torch

from opdock import _native
from opdock._schema import Schema


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def require_one_device(schema: Schema, devices: Sequence[torch.device | None]) -> None:
    for port, device in zip(schema.inputs, devices, strict=True):
        if device is not None and device != devices[0]:
            places = f"{port['name']} is on {device}, but {schema.inputs[0]['name']} is on {devices[0]}"
            raise _native.BadCallError(f"{schema.title}: {places}")


def require_known_dtypes(schema: Schema, dtypes: Sequence[torch.dtype | None]) -> None:
    for port, dtype in zip(schema.inputs, dtypes, strict=True):
        if dtype is not None and dtype_name(dtype) not in port["dtypes"]:
            allowed = " or ".join(port["dtypes"])
            raise _native.BadCallError(f"{schema.title}: {port['name']} is {dtype_name(dtype)}; it must be {allowed}")

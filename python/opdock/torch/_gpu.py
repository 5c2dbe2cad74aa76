"""Runs one build of an op on a GPU, with PyTorch's allocator and current stream."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock._adapter.types import dtype_name, require_known_dtypes
from opdock._schema import Schema
from opdock.torch._late_errors import record_for
from opdock.torch._types import require_one_device

_KEPT_SHAPES = 256


class GpuCalls:
    """It also gets the calls that the CPU's kernels could not read, and names what is wrong with them."""

    def __init__(self, op: _native.Op, schema: Schema) -> None:
        self._op = op
        self._schema = schema
        self._bound: dict[Any, tuple[_native.RawCall, list[Any], int]] = {}

    def run(self, given: Sequence[Tensor | None], settings: tuple[Any, ...], wanted: int) -> tuple[Tensor | None, ...]:
        types = tuple([None if tensor is None else (tensor.dtype, tensor.shape, tensor.device) for tensor in given])
        key = (types, tuple(map(_by_value, settings)), wanted)
        call, output_types, workspace_size = self._bound.get(key) or self._bind(key)

        device = key[0][0][2]  # type: ignore[index]
        inputs = [None if tensor is None else tensor.resolve_neg().contiguous() for tensor in given]
        stream, fault = torch.cuda.current_stream(device).cuda_stream, record_for(self._op, self, device)
        outputs = [each and torch.empty(each[1], dtype=each[0], device=device) for each in output_types]
        workspace = torch.empty(workspace_size, dtype=torch.uint8, device=device)
        call.run(_addresses(inputs), _addresses(outputs), workspace.data_ptr(), stream, fault)
        return tuple(outputs)

    def _bind(self, key: tuple[Any, ...]) -> tuple[_native.RawCall, list[Any], int]:
        types, settings, wanted = key
        schema = self._schema
        require_one_device(schema, [given and given[2] for given in types])
        require_known_dtypes(schema, [given and given[0] for given in types])
        named = [given and (dtype_name(given[0]), tuple(given[1])) for given in types]
        names = [port["name"] for index, port in enumerate(schema.outputs) if wanted >> index & 1]
        call = _native.RawCall(self._op, named, settings, names, str(types[0][2]), 1)
        outputs = [each and (getattr(torch, each[0]), each[1]) for each in call.output_types()]
        if len(self._bound) >= _KEPT_SHAPES:
            self._bound.clear()
        bound = self._bound[key] = call, outputs, call.workspace_size()
        return bound


def _by_value(setting: Any) -> Any:
    """A tensor's hash is its identity, which stays when its value is changed."""
    if isinstance(setting, Tensor):
        setting = setting.tolist()
    return tuple(map(_by_value, setting)) if isinstance(setting, list | tuple) else setting


def _addresses(tensors: Sequence[Tensor | None]) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]

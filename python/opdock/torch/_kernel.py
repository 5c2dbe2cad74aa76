"""Runs one build of an op on PyTorch's tensors, and infers its outputs for fake ones."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from opdock import _native
from opdock._schema import Schema
from opdock.torch._late_errors import record_for

_KEPT_SHAPES = 256
_UNKNOWN = -1


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class Kernel:
    """Both methods take the inputs, the attributes, and a bit for each wanted output.

    They return all outputs, with an empty tensor for each that is not computed.
    """

    def __init__(self, op: _native.Op, schema: Schema) -> None:
        self._op = op
        self._schema = schema
        self._input_count = len(schema.inputs)
        self._bind = functools.lru_cache(_KEPT_SHAPES)(self._bind_anew)

    def run(self, *arguments: Any) -> Any:
        inputs = [None if tensor is None else tensor.contiguous() for tensor in arguments[: self._input_count]]
        types = tuple([None if tensor is None else (tensor.dtype, tensor.shape, tensor.device) for tensor in inputs])
        settings = tuple([tuple(each) if type(each) is list else each for each in arguments[self._input_count :]])
        call, output_types, workspace_bytes = self._bind(types, settings, torch.get_num_threads())

        device = arguments[0].device
        stream, fault = 0, None
        if device.type == "cuda":
            stream, fault = torch.cuda.current_stream(device).cuda_stream, record_for(self._op, device)
        outputs = [torch.empty(shape, dtype=dtype, device=device) for dtype, shape in output_types]
        workspace = torch.empty(workspace_bytes, dtype=torch.uint8, device=device)
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in inputs]
        call.run(addresses, [tensor.data_ptr() for tensor in outputs], workspace.data_ptr(), stream, fault)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def infer(self, *arguments: Any) -> Any:
        inputs, attributes, wanted = arguments[: self._input_count], arguments[self._input_count : -1], arguments[-1]

        self._require_one_device([None if tensor is None else tensor.device for tensor in inputs])

        def ask(extent_of: Any) -> list[Any]:
            types = [None if t is None else (dtype_name(t.dtype), [extent_of(n) for n in t.shape]) for t in inputs]
            return _native.infer(self._op, types, attributes)

        answers = ask(lambda extent: extent if isinstance(extent, int) else _UNKNOWN)
        if any(source == _native.ASK_AGAIN for answer in answers if answer for source, _, _ in answer[1]):
            answers = ask(int)  # This specialises the graph to the present sizes.

        outputs = []
        for index, (port, answer) in enumerate(zip(self._schema.outputs, answers, strict=True)):
            dtype, shape = torch.float32, [0]
            if answer and (wanted >> index & 1 or not port["optional"]):
                dtype = getattr(torch, answer[0])
                shape = [
                    plus if at == _native.CONSTANT else inputs[at].shape[axis] + plus for at, axis, plus in answer[1]
                ]
            outputs.append(inputs[0].new_empty(shape, dtype=dtype))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _require_one_device(self, devices: Sequence[torch.device | None]) -> None:
        ports = self._schema.inputs
        for port, device in zip(ports, devices, strict=True):
            if device is not None and device != devices[0]:
                places = f"{port['name']} is on {device}, but {ports[0]['name']} is on {devices[0]}"
                raise _native.BadCallError(f"{self._schema.title}: {places}")

    def _bind_anew(
        self, types: Sequence[Any], settings: tuple[Any, ...], threads: int
    ) -> tuple[_native.RawCall, list[tuple[torch.dtype, Sequence[int]]], int]:
        schema = self._schema
        device = types[0][2]
        self._require_one_device([given and given[2] for given in types])
        for port, given in zip(schema.inputs, types, strict=True):
            if given and dtype_name(given[0]) not in port["dtypes"]:
                allowed = " or ".join(port["dtypes"])
                raise _native.BadCallError(
                    f"{schema.title}: {port['name']} is {dtype_name(given[0])}; it must be {allowed}"
                )
        named = [given and (dtype_name(given[0]), tuple(given[1])) for given in types]
        wanted = [port["name"] for index, port in enumerate(schema.outputs) if settings[-1] >> index & 1]
        call = _native.RawCall(self._op, named, settings[:-1], wanted, str(device), threads)
        outputs = [(getattr(torch, each[0]), each[1]) if each else (torch.float32, [0]) for each in call.output_types()]
        return call, outputs, call.workspace_bytes()

"""A build of an op that runs on PyTorch's tensors."""

import itertools
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from opdock import _native
from opdock._adapter import build
from opdock._adapter.types import Settings, infer
from opdock._schema import Schema
from opdock.torch._gpu import GpuCalls
from opdock.torch._types import require_one_device
from opdock.torch._wiring import Wiring

__all__ = ["Build", "Settings", "Tensors", "builds", "output_types"]

Tensors = tuple[Tensor | None, ...]

_serials = itertools.count(1)
builds: "WeakValueDictionary[int, Build]" = WeakValueDictionary()
"""By their serial numbers."""


class Build(build.Build):
    wiring_class = Wiring

    def __init__(self, op: _native.Op, parent: "Build | None" = None, key: str = "") -> None:
        self.key: str = parent.key if parent else key
        """Names the function that this is, or was, the present build of."""
        self.is_superseded = False
        self.serial = next(_serials)
        self.own_key = f"={self.serial}"
        super().__init__(op, parent)
        self.on_cpu = _native.TensorOp(op, self.schema.keywords)
        self._on_gpu = GpuCalls(op, self.schema)
        floating = [port["dtypes"] for port in self.schema.inputs if "float32" in port["dtypes"]]
        self.reads_halves = all("float16" in dtypes and "bfloat16" in dtypes for dtypes in floating)
        builds[self.serial] = self

    def supersede(self) -> None:
        self.is_superseded = True
        if self.gradient:
            self.gradient.supersede()

    def compute(self, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
        """Runs the kernel, on tensors that have memory."""
        outputs = self.on_cpu.run(inputs, settings, wanted)
        return self._on_gpu.run(inputs, settings, wanted) if outputs is None else outputs


def output_types(
    op: _native.Op, schema: Schema, inputs: Sequence[Tensor | None], settings: Settings
) -> list[tuple[torch.dtype, list[Any]] | None]:
    """The inputs may be fake, and their sizes symbolic."""
    require_one_device(schema, [None if tensor is None else tensor.device for tensor in inputs])
    return [each and (getattr(torch, each[0]), each[1]) for each in infer(op, inputs, settings)]

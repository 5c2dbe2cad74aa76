"""One build of an op, tied to that build's gradient op. Its plugin stays loaded for as long as this is referred to."""

import itertools
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from opdock import _native
from opdock._schema import Schema
from opdock.torch._gpu import GpuCalls
from opdock.torch._types import dtype_name, require_one_device
from opdock.torch._wiring import Wiring

Tensors = tuple[Tensor | None, ...]
"""One for each input or output of an op, with None for what is absent."""
Settings = tuple[Any, ...]
"""One for each attribute, with None for its default."""

_UNKNOWN = -1
_serials = itertools.count(1)
builds: "WeakValueDictionary[int, Build]" = WeakValueDictionary()
"""By their serial numbers."""


class Build:
    """Sets of ports are ints, with a bit for each."""

    def __init__(self, op: _native.Op, key: str, parent: "Build | None" = None) -> None:
        self.op = op
        self.schema = schema = Schema(op)
        self.key = key
        """Names the function that this is, or was, the present build of."""
        self.order: int = parent.order + 1 if parent else 0
        """How many gradient ops away from that function's own op it is."""
        self.root: tuple[_native.Op, Schema] = parent.root if parent else (op, schema)
        self.lineage: list[Wiring] = parent.lineage if parent else []
        """The wiring from each order to the next."""
        self.is_superseded = False
        self.serial = next(_serials)
        self.own_key = f"={self.serial}"
        builds[self.serial] = self

        self.on_cpu = _native.TensorOp(op, schema.keywords)
        self._on_gpu = GpuCalls(op, schema)
        self.subjects = [op.differentiated_input(index) for index in range(len(schema.outputs))]
        """For each output: the input whose gradient it is, if it is one."""
        gradient, wiring = op.gradient(), op.gradient_wiring()
        self.gradient: Build | None = Build(gradient, key, self) if gradient else None
        self.wiring = Wiring(schema, self.gradient.schema, wiring) if self.gradient and wiring else None
        if self.wiring:
            self.lineage.insert(0, self.wiring)

    def supersede(self) -> None:
        self.is_superseded = True
        if self.gradient:
            self.gradient.supersede()

    def differentiable(self) -> tuple["Build", Wiring]:
        """Its gradient op, and the wiring to that."""
        if self.gradient is None or self.wiring is None:
            raise _native.BadCallError(self.lack_of_gradient())
        return self.gradient, self.wiring

    def lack_of_gradient(self) -> str:
        if self.schema.facts["name"].endswith("_grad_grad") or self.order > 1:
            return f"{self.schema.title}: its plugin gives no third derivatives"
        if any(subject is not None for subject in self.subjects):
            return f"{self.schema.title}: its plugin gives no second derivatives through it"
        return f"{self.schema.title}: it has no gradient; detach its inputs"

    def compute(self, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
        """Runs the kernel, on tensors that have memory."""
        outputs = self.on_cpu.run(inputs, settings, wanted)
        return self._on_gpu.run(inputs, settings, wanted) if outputs is None else outputs


def output_types(
    op: _native.Op, schema: Schema, inputs: Sequence[Tensor | None], settings: Settings
) -> list[tuple[torch.dtype, list[Any]] | None]:
    """The inputs may be fake, and their sizes symbolic."""
    require_one_device(schema, [None if tensor is None else tensor.device for tensor in inputs])

    def ask(extent_of: Any) -> list[Any]:
        types = [None if t is None else (dtype_name(t.dtype), [extent_of(n) for n in t.shape]) for t in inputs]
        return _native.infer(op, types, settings)

    def extent(at: int, axis: int, plus: int) -> Any:
        source = None if at == _native.CONSTANT else inputs[at]
        return plus if source is None else source.shape[axis] + plus

    answers = ask(lambda size: size if isinstance(size, int) else _UNKNOWN)
    if any(source == _native.ASK_AGAIN for answer in answers if answer for source, _, _ in answer[1]):
        answers = ask(int)  # This specialises the graph to the present sizes.
    return [answer and (getattr(torch, answer[0]), [extent(*rule) for rule in answer[1]]) for answer in answers]

"""A loop over the first axis, which an ONNX graph keeps as a loop, so that it serves every length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock.torch._context import is_jit_tracing

Step = Callable[..., tuple[Any, ...]]
"""Takes the carry, a slice of each sequence, and the constants. Gives the next carry, and then its outputs.
It may use only the methods that `_Symbol` has."""


def scan(step: Step, carry: Tensor, sequences: Sequence[Tensor], constants: Sequence[Tensor] = ()) -> Sequence[Tensor]:
    """The last carry, and then each output of all steps. There must be at least one step."""
    if is_jit_tracing():
        results: Sequence[Tensor] = _TracedLoop.apply(_Loop(step, len(sequences)), carry, *sequences, *constants)
        return results
    if not torch.compiler.is_compiling():
        return _Loop(step, len(sequences)).run(carry, *sequences, *constants)
    if not hasattr(getattr(torch.onnx, "ops", None), "symbolic_multi_out"):
        raise _native.BadCallError("this PyTorch's new exporter has no loops; pass dynamo=False, or upgrade PyTorch")

    def body(*given: Tensor) -> list[Tensor]:
        return [each.clone() for each in step(*given)]  # None may be the carry itself.

    # PyTorch's `scan` would first compile the body, which takes even the number of tags for variable.
    scan_op = import_module("torch._higher_order_ops.scan").scan_op
    return _each_using_all(scan_op(body, [carry.contiguous()], list(sequences), tuple(constants)))


def _each_using_all(results: Sequence[Tensor]) -> list[Tensor]:
    """ONNX Runtime 1.18 writes an output that nothing reads into memory which another value has by then."""
    zero = sum(each[:0].sum().long() for each in results)
    return [each + torch.as_tensor(zero).to(each.dtype) for each in results]


@dataclass
class _Loop:
    step: Step
    sequence_count: int
    result_types: Sequence[tuple[torch.dtype, int]] = ()
    """With their ranks, once it has been traced."""

    def run(self, carry: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        steps = []
        for slices in zip(*(each.unbind() for each in rest[: self.sequence_count]), strict=True):
            carry, *outputs = self.step(carry, *slices, *rest[self.sequence_count :])
            steps.append(outputs)
        return carry, *map(torch.stack, zip(*steps, strict=True))


class _TracedLoop(torch.autograd.Function):
    """For the exporter of `dynamo=False`, which would unroll the loop."""

    @staticmethod
    def forward(ctx: Any, loop: _Loop, *tensors: Tensor) -> tuple[Tensor, ...]:
        results = loop.run(*tensors)
        loop.result_types = [(each.dtype, each.dim()) for each in results]
        return results

    @staticmethod
    def symbolic(graph: Any, loop: _Loop, carry: Any, *rest: Any) -> Any:
        if graph.opset < 13:
            raise _native.BadCallError(f"a CRF needs an opset_version of at least 13, but it is {graph.opset}")
        sequences, constants = rest[: loop.sequence_count], rest[loop.sequence_count :]
        length = graph.op("Gather", graph.op("Shape", sequences[0]), graph.op("Constant", value_t=torch.tensor(0)))
        always = graph.op("Constant", value_t=torch.tensor(True))
        results = graph.op("Loop", length, always, carry, outputs=len(loop.result_types))
        block = results[0].node().addBlock()
        body = type(graph)(**vars(graph) | {"block": block})
        position, goes_on, before = (block.addInputToBlock().setType(like.type()) for like in (length, always, carry))
        slices = [body.op("Gather", each, position, axis_i=0) for each in sequences]
        block.registerOutput(body.op("Identity", goes_on))
        for output in loop.step(*(_Symbol(body, each) for each in (before, *slices, *constants))):
            block.registerOutput(body.op("Identity", output.value))
        for result, (dtype, rank) in zip(results, loop.result_types, strict=True):
            result.setType(carry.type().with_dtype(dtype).with_sizes([None] * rank))
        return results


@dataclass
class _Symbol:
    """Stands for a tensor, and adds a node to the graph for each call."""

    graph: Any
    value: Any

    def _node(self, name: str, *others: "_Symbol | list[int]", **attributes: Any) -> "_Symbol":
        inputs = [
            each.value if isinstance(each, _Symbol) else self.graph.op("Constant", value_t=torch.tensor(each))
            for each in (self, *others)
        ]
        return _Symbol(self.graph, self.graph.op(name, *inputs, **attributes))

    def __add__(self, other: "_Symbol") -> "_Symbol":
        return self._node("Add", other)

    def __sub__(self, other: "_Symbol") -> "_Symbol":
        return self._node("Sub", other)

    def maximum(self, other: "_Symbol") -> "_Symbol":
        return self._node("Max", other)

    def where(self, condition: "_Symbol", other: "_Symbol") -> "_Symbol":
        return condition._node("Where", self, other)

    def exp(self) -> "_Symbol":
        return self._node("Exp")

    def log(self) -> "_Symbol":
        return self._node("Log")

    def detach(self) -> "_Symbol":
        return self

    def unsqueeze(self, axis: int) -> "_Symbol":
        return self._node("Unsqueeze", [axis])

    def gather(self, axis: int, index: "_Symbol") -> "_Symbol":
        return self._node("GatherElements", index, axis_i=axis)

    def sum(self, axis: int) -> "_Symbol":
        return self._node("ReduceSum", [axis], keepdims_i=0)

    def argmax(self, axis: int) -> "_Symbol":
        return self._node("ArgMax", axis_i=axis, keepdims_i=0)

    def amax(self, axis: int, keepdim: bool = False) -> "_Symbol":
        if self.graph.opset < 18:
            return self._node("ReduceMax", axes_i=[axis], keepdims_i=keepdim)
        return self._node("ReduceMax", [axis], keepdims_i=keepdim)

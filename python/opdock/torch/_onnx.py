"""An op during `torch.onnx.export`: its definition in standard ops, or one node of opdock's own domain."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock._adapter.json_attributes import attributes_json
from opdock.onnx import DOMAIN
from opdock.torch._build import Build, Settings, Tensors, output_types
from opdock.torch._context import is_jit_tracing
from opdock.torch._definitions import NotDefinedError, run_definition

_uses_own_nodes = ContextVar("uses_own_nodes", default=False)


@contextmanager
def with_own_nodes() -> Iterator[None]:
    before = _uses_own_nodes.set(True)
    try:
        yield
    finally:
        _uses_own_nodes.reset(before)


def run(build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
    inputs = tuple(None if each is None else each.detach() for each in inputs)
    types = output_types(build.op, build.schema, inputs, settings)  # It also refuses a bad call.
    if _uses_own_nodes.get():
        return _as_own_node(build, inputs, settings, types[: wanted.bit_length()])
    try:
        outputs = run_definition(build.schema, inputs, settings, wanted)
    except NotDefinedError as error:
        raise _native.BadCallError(
            f"{build.schema.title}: {error} has no form in standard ONNX ops; export it with opdock.onnx.export"
        ) from None
    return tuple(
        None if each is None or not like else each.to(like[0]) for each, like in zip(outputs, types, strict=False)
    )


def _as_own_node(build: Build, inputs: Tensors, settings: Settings, types: list[Any]) -> Tensors:
    """A node's ports go by position, so it has each output up to the last that is wanted."""
    schema = build.schema
    if not all(types):
        absent = schema.output_names[types.index(None)]
        raise _native.BadCallError(f"{schema.title}: it gives no {absent} for these inputs, and so no later output")
    name = f"{DOMAIN}::{schema.name}"
    attributes = {"opdock_version": build.key.split()[1], "opdock_attributes": attributes_json(schema, settings)}
    given = inputs[: max(index for index, each in enumerate(inputs) if each is not None) + 1]
    if is_jit_tracing():
        return tuple(_TracedNode.apply(_Node(name, attributes, types), *given))
    dtypes, shapes = zip(*types, strict=True)
    return tuple(torch.onnx.ops.symbolic_multi_out(name, given, attributes, dtypes=dtypes, shapes=shapes, version=1))  # type: ignore[arg-type]


class _Node:
    def __init__(self, name: str, attributes: dict[str, str], types: list[Any]) -> None:
        self.name = name
        self.attributes = attributes
        self.types = [(dtype, [int(size) for size in shape]) for dtype, shape in types]


class _TracedNode(torch.autograd.Function):
    """For the exporter of `dynamo=False`."""

    @staticmethod
    def forward(ctx: Any, node: _Node, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(inputs[0].new_zeros(shape, dtype=dtype) for dtype, shape in node.types)

    @staticmethod
    def symbolic(graph: Any, node: _Node, *inputs: Any) -> Any:
        def absent() -> Any:
            return graph.op("prim::Constant").setType(torch._C.OptionalType.ofTensor())

        attributes = {f"{key}_s": text for key, text in node.attributes.items()}
        made = graph.op(node.name, *(each or absent() for each in inputs), outputs=len(node.types), **attributes)
        outputs = made if isinstance(made, tuple) else (made,)
        for output, (dtype, shape) in zip(outputs, node.types, strict=True):
            output.setType(inputs[0].type().with_dtype(dtype).with_sizes([None] * len(shape)))
        return outputs

"""The one custom op through which compilers, exporters and tracers see every plugin's ops.

A graph names a function by its op and its range of versions, and ports and attributes by their names. So it runs with
any later version in that range. A call's last result is a ticket, which keeps its build loaded and takes the backward
pass to that same build.
"""

import ast
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock._adapter.types import spread
from opdock._schema import Schema
from opdock.torch import _batching, _keys
from opdock.torch._build import Build, Settings, Tensors, builds, output_types
from opdock.torch._forward_mode import RefusingTangents
from opdock.torch._wiring import types_of

_library = torch.library.Library("opdock", "FRAGMENT")
# Saved programs hold this signature, so it never changes. No list of numbers is empty: each begins with a 0.
_library.define(
    "call(str function, int order, str ports, Tensor[] inputs, str attributes, int[] integers, float[] reals, "
    "str outputs, Tensor? ticket) -> Tensor[]",
    tags=(torch.Tag.pt2_compliant_tag,),
)
overload = torch.ops.opdock.call.default


def arguments(
    schema: Schema, key: str, order: int, inputs: Tensors, settings: Settings, wanted: int, ticket: Tensor | None
) -> tuple[Any, ...]:
    """Numbers go in lists, where a compiler can follow them, and all else as text. torch.compile traces this."""
    given = [index for index, tensor in enumerate(inputs) if tensor is not None]
    entries, integers, reals = [], [0], [0.0]
    for index, value in enumerate(settings):
        if value is None:
            continue
        name, kind = schema.attribute_names[index], schema.attribute_types[index]
        numbers: Any = integers if kind.startswith("int64") else reals if kind.startswith("double") else None
        if numbers is not None:
            numbers.extend(value if kind.endswith("list") else [value])
            value = len(value) if kind.endswith("list") else None
        elif kind.endswith("list"):
            value = list(value)
        entries.append(f"{name!r}: {value!r}")
    ports = " ".join([schema.input_names[index] for index in given])
    outputs = " ".join([name for index, name in enumerate(schema.output_names) if wanted >> index & 1])
    return (
        key,
        order,
        ports,
        [inputs[index] for index in given],
        "{" + ", ".join(entries) + "}",
        integers,
        reals,
        outputs,
        ticket,
    )


def _spread(schema: Schema, wanted: int, results: Sequence[Tensor]) -> Tensors:
    return spread(wanted, results, len(schema.output_names))


def run(build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
    key, order = (build.own_key, 0) if build.is_superseded else (build.key, build.order)
    # A CUDA graph would replay the old kernels, so on a GPU a new build must fail the compiled function's guards.
    if isinstance(inputs[0], Tensor) and inputs[0].is_cuda and not build.own_key:
        raise AssertionError
    return _spread(build.schema, wanted, overload(*arguments(build.schema, key, order, inputs, settings, wanted, None)))


class _Call:
    """A call's arguments, in the order of the build that will run it."""

    def __init__(
        self,
        build: Build,
        ports: str,
        tensors: Sequence[Any],
        attributes: str,
        integers: list[int],
        reals: list[float],
        outputs: str,
    ) -> None:
        schema = build.schema
        self.build = build
        self.input_positions = _positions(schema, ports, schema.input_names)
        self.output_positions = _positions(schema, outputs, schema.output_names)
        self.wanted = sum(1 << position for position in self.output_positions)
        self.inputs = self.by_input(tensors)

        settings: list[Any] = [None] * len(schema.attributes)
        numbers = {"int64": iter(integers[1:]), "double": iter(reals[1:])}
        entries = _parsed(attributes)
        for position, value in zip(
            _positions(schema, " ".join(entries), schema.attribute_names), entries.values(), strict=True
        ):
            if rest := numbers.get(schema.attribute_types[position].removesuffix(" list")):
                value = next(rest) if value is None else [next(rest) for _ in range(value)]
            settings[position] = value
        self.settings = tuple(settings)

    def by_input(self, given: Sequence[Any]) -> tuple[Any, ...]:
        return _placed(given, self.input_positions, len(self.build.schema.inputs))


def _placed(items: Sequence[Any], positions: Sequence[int], count: int) -> tuple[Any, ...]:
    places = dict(zip(positions, items, strict=False))
    return tuple(places.get(position) for position in range(count))


_parsed = functools.lru_cache(256)(ast.literal_eval)


def _positions(schema: Schema, names: str, known: list[str]) -> list[int]:
    for name in names.split():
        if name not in known:
            raise _native.BadCallError(f"{schema.title}: the program uses {name}, which needs a later version")
    return [known.index(name) for name in names.split()]


def _build_for(key: str, order: int, ticket: Tensor | None) -> Build:
    if ticket is None:
        return _keys.build_of(key, order)
    # A hook for saved tensors may have copied the ticket, which leaves only its number.
    forward = getattr(ticket.untyped_storage(), "build", None) or builds.get(int(ticket))
    if forward is None:
        raise _native.NotFoundError(f"{key}: the version that ran the forward pass has been unloaded since")
    gradient: Build = forward.differentiable()[0]
    return gradient


def _compute(key: str, order: int, *rest: Any) -> list[Tensor | None]:
    call = _Call(_build_for(key, order, rest[-1]), *rest[:-1])
    outputs = call.build.compute(call.inputs, call.settings, call.wanted)
    ticket = call.inputs[0].new_full((1,), call.build.serial, dtype=torch.int64)
    ticket.untyped_storage().build = call.build
    return [*(outputs[position] for position in call.output_positions), ticket]


def _infer(key: str, order: int, *rest: Any) -> list[Tensor]:
    call = _Call(_keys.build_of(key, order), *rest[:-1])
    schema, first = call.build.schema, call.inputs[0]
    types = output_types(call.build.op, schema, call.inputs, call.settings)
    outputs = []
    for position in call.output_positions:
        if not (given := types[position]):
            raise _native.BadCallError(f"{schema.title}: it gives no {schema.output_names[position]} for these inputs")
        outputs.append(first.new_empty(given[1], dtype=given[0]))
    return [*outputs, first.new_empty((1,), dtype=torch.int64)]


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    ctx.key, ctx.order, *rest, _ = inputs
    call = _Call(_keys.build_of(ctx.key, ctx.order), *rest)
    # A traced graph may keep this context, so it gets nothing that holds the build.
    ctx.wiring, ctx.refusal = call.build.wiring, call.build.lack_of_gradient()
    ctx.settings, ctx.input_positions, ctx.output_positions = call.settings, call.input_positions, call.output_positions
    outputs = _placed(output, call.output_positions, len(call.build.schema.outputs))
    ctx.types = types_of(outputs)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[-1], *(ctx.wiring.to_save(call.inputs, outputs) if ctx.wiring else ()))


def _backward(ctx: Any, upstreams: list[Tensor | None]) -> tuple[Any, ...]:
    if ctx.wiring is None:
        raise _native.BadCallError(ctx.refusal)
    ticket, *saved = ctx.saved_tensors
    schema = ctx.wiring.gradient_schema

    def run_gradient(inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
        return _spread(
            schema, wanted, overload(*arguments(schema, ctx.key, ctx.order + 1, inputs, settings, wanted, ticket))
        )

    arrived = _placed(upstreams, ctx.output_positions, len(ctx.types))
    needed = _placed(ctx.needs_input_grad[3], ctx.input_positions, len(ctx.wiring.slopes))
    slopes = ctx.wiring.pull_back(run_gradient, saved, ctx.settings, ctx.types, arrived, needed)
    return None, None, None, [slopes[position] for position in ctx.input_positions], None, None, None, None, None


def _vmap(info: Any, in_dims: tuple[Any, ...], key: str, order: int, *rest: Any) -> tuple[list[Any], list[int | None]]:
    call = _Call(_keys.build_of(key, order), *rest[:-1])
    tickets = []

    def run_one(inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
        results = overload(*arguments(call.build.schema, key, order, inputs, settings, wanted, rest[-1]))
        tickets.append(results[-1])
        return _spread(call.build.schema, wanted, results)

    outputs = _batching.mapped(
        call.build, run_one, info.batch_size, call.by_input(in_dims[3]), call.inputs, call.settings, call.wanted
    )
    return [*(outputs[position] for position in call.output_positions), tickets[0]], [
        *(0 for _ in call.output_positions),
        None,
    ]


_library.impl("call", _compute, "CPU")
_library.impl("call", _compute, "CUDA")
torch.library.register_fake(overload, _infer, lib=_library)
torch.library.register_autograd(overload, _backward, setup_context=_setup_context, lib=RefusingTangents(_library))
if hasattr(torch.library, "register_vmap"):  # It came with PyTorch 2.5.
    torch.library.register_vmap(overload, _vmap, lib=_library)

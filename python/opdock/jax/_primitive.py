"""The primitive through which JAX sees every op: how it runs, and how it is mapped."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir, xla

from opdock._adapter.batch import Batch
from opdock._adapter.types import Settings, Tensors, among, bits
from opdock.jax import _handler, _sharding
from opdock.jax._call import Build, Call
from opdock.jax._releases import allow_sharding, varying_alike

call_p = Primitive("opdock")
call_p.multiple_results = True


def run(root: Build, order: int, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
    given = bits([each is not None for each in inputs])
    build = Call(root, order, settings, given, wanted).build
    wanted |= bits([not port["optional"] for port in build.schema.outputs])
    call = Call(root, order, settings, given, wanted | (build.wiring.needed_outputs if build.wiring else 0))

    def bind(*operands: Any) -> Any:
        return call_p.bind(*varying_alike(list(operands)), call=call)

    return call.outputs(_sharding.with_explicit_sharding(call, bind, among(given, inputs)))


def _lower(device: str, ctx: Any, *operands: Any, call: Call) -> Any:
    module = ctx.module_context
    if not module.lowering_parameters.for_export:
        module.add_keepalive(call)
    compute: _sharding.Compute = partial(_handler.custom_call, call, device)
    if getattr(module.axis_context, "num_devices", 1) > 1:
        compute = partial(_sharding.partitioned, call, compute)
    return mlir.lower_fun(compute, multiple_results=True)(ctx, *operands)


def _map(operands: Sequence[Any], axes: Sequence[int | None], *, call: Call) -> tuple[list[Any], list[int]]:
    """One call where the op's batch table allows that, and otherwise a loop."""
    inputs = call.inputs(
        [each if axis is None else jnp.moveaxis(each, axis, 0) for each, axis in zip(operands, axes, strict=True)]
    )
    is_mapped = [axis is not None for axis in call.inputs(axes)]
    mapped = {index: each for index, each in enumerate(inputs) if is_mapped[index]}
    size = next(iter(mapped.values())).shape[0]
    run_call = partial(run, call.root, call.order)

    def with_sample(sample: dict[int, Any]) -> Tensors:
        return tuple(sample.get(index, each) for index, each in enumerate(inputs))

    types = with_sample({index: jax.ShapeDtypeStruct(each.shape[1:], each.dtype) for index, each in mapped.items()})
    batch = Batch.of(call.build, types, call.settings, call.wanted)
    if batch and (stack := batch.stacked(size, is_mapped, call.wanted, jnp.broadcast_to)):
        outputs = stack.run(run_call, inputs, is_mapped, call.wanted)
    else:
        outputs = jax.lax.map(lambda sample: run_call(with_sample(sample), call.settings, call.wanted), mapped)
    results = among(call.wanted, outputs)
    return results, [0] * len(results)


call_p.def_impl(partial(xla.apply_primitive, call_p))
call_p.def_abstract_eval(lambda *operands, call: call.result_types(operands))
for _device in ("cpu", "cuda"):
    mlir.register_lowering(call_p, partial(_lower, _device), platform=_device)
batching.primitive_batchers[call_p] = _map
allow_sharding(call_p)

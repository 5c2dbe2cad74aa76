"""A call as XLA's custom call of the handler in adapters/xla."""

from typing import Any

import jax
import jax.numpy as jnp

from opdock import _native
from opdock._adapter.json_attributes import attributes_json
from opdock._adapter.types import named_types
from opdock._installation import lack_of_adapter
from opdock.jax._call import Call
from opdock.jax._releases import ffi

TARGET = "opdock"
_ALIGNMENT = 64

if not hasattr(_native, "xla_handler"):
    raise ImportError(lack_of_adapter("JAX"))
for _platform in ("cpu", "CUDA"):
    ffi.register_ffi_target(TARGET, _native.xla_handler(), platform=_platform)


def custom_call(call: Call, device: str, *operands: Any) -> list[Any]:
    build = call.build
    # Without x64, JAX has no int64. Such an output is then taken as pairs of int32, with the low half first.
    has_int64 = jax.dtypes.canonicalize_dtype(jnp.int64) == jnp.int64
    types = call.own_types(operands)
    is_paired = [dtype == "int64" and not has_int64 for dtype, _ in types]
    declared = [
        jax.ShapeDtypeStruct((*shape, 2), jnp.int32) if paired else jax.ShapeDtypeStruct(shape, jnp.dtype(dtype))
        for (dtype, shape), paired in zip(types, is_paired, strict=True)
    ]
    if device != "cpu":
        bound = _native.RawCall(
            build.op, named_types(call.inputs(operands)), call.settings, call.result_names, device, 1
        )
        declared.append(jax.ShapeDtypeStruct((bound.workspace_size() + _ALIGNMENT,), jnp.uint8))
    results = ffi.ffi_call(TARGET, declared)(
        *operands,
        op=build.offer.name,
        order=str(call.order),
        inputs=" ".join(call.operand_names),
        outputs=" ".join(call.result_names),
        attributes=attributes_json(build.schema, call.settings),
        device=device,
    )
    return [each[..., 0] if paired else each for each, paired in zip(results, is_paired, strict=False)]

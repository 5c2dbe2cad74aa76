"""What JAX has moved or added since 0.4.38."""

from importlib import import_module
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

ffi: Any = import_module("jax.ffi" if jax.__version_info__ >= (0, 5) else "jax.extend.ffi")
type_of: Any = getattr(jax, "typeof", None) or import_module("jax.core").get_aval
has_sharding_in_types = jax.__version_info__ >= (0, 7)


def type_like(like: Any, shape: Any, dtype: Any) -> Any:
    """It is whole on each device of the same mesh, and varies over the same axes of a `shard_map`."""
    placed = {"sharding": NamedSharding(like.sharding.mesh, PartitionSpec())} if hasattr(jax, "typeof") else {}
    return like.update(shape=tuple(shape), dtype=dtype, weak_type=False, **placed)


def varying_alike(arrays: list[Any]) -> list[Any]:
    """Inside `shard_map`, a primitive's operands must vary over the same axes. The cast's gradient is the sum."""
    types = [type_of(each) for each in arrays]
    axes: list[frozenset[Any]] = [
        each.mat.varying if hasattr(each, "mat") else getattr(each, "vma", frozenset()) for each in types
    ]
    lax: Any = jax.lax

    def cast(array: Any, lacking: tuple[str, ...]) -> Any:
        if not lacking:
            return array
        return lax.pcast(array, lacking, to="varying") if hasattr(lax, "pcast") else lax.pvary(array, lacking)

    every = frozenset().union(*axes)
    return [cast(each, tuple(sorted(every - own))) for each, own in zip(arrays, axes, strict=True)]


def allow_sharding(primitive: Any) -> None:
    # Its lowering may call custom_partitioning, which JAX gives the devices only if it is told beforehand.
    import_module("jax._src.dispatch").prim_requires_devices_during_lowering.add(primitive)
    # Before arrays' types said over which axes of a shard_map they vary, each primitive needed a rule for that.
    if jax.__version_info__ < (0, 6):
        rules = import_module("jax.experimental.shard_map")
        rules.register_standard_check(primitive)
        rules.register_standard_rewrite(primitive)

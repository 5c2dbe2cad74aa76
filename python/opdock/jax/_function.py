"""Any plugin's ops, as functions of JAX's arrays."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import opdock
from opdock import _native
from opdock._adapter import function
from opdock._adapter.types import Settings, Tensors, require_known_dtypes
from opdock.jax import _derivatives, _primitive  # noqa: F401 (the first gives the second its derivatives)
from opdock.jax._call import Build


class Function(function.Function):
    """An op, as a differentiable function of arrays. A compiled function keeps the version that it was traced with."""

    _framework = "jax"

    def _build_of(self, op: _native.Op) -> Build:
        return Build(op)

    def _run(self, build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
        schema = build.schema
        arrays = tuple(None if each is None else jnp.asarray(each) for each in function.lists_as_arrays(schema, inputs))
        require_known_dtypes(schema, [None if each is None else each.dtype for each in arrays])
        for name, value in zip(schema.attribute_names, settings, strict=True):
            if isinstance(value, jax.core.Tracer):
                raise _native.BadCallError(
                    f"{schema.title}: {name} is an attribute, so it cannot be traced; make it static"
                )
        return _primitive.run(build, 0, arrays, tuple(map(_hashable, settings)), wanted)


def _hashable(setting: Any) -> Any:
    setting = setting.tolist() if isinstance(setting, np.ndarray | np.generic | jax.Array) else setting
    return tuple(map(_hashable, setting)) if isinstance(setting, list | tuple | range) else setting


def op(name: str, version: str | None = None, host: opdock.Host = opdock.default_host) -> Function:
    """`version` is such as "1", "1.2" or "1.2.3". Without it, the function stays within the newest major version."""
    return host._follow(Function(host, version), name, version)


op.__module__ = "opdock.jax"  # A pickle names it so.

ops = opdock.default_host._namespace(op)
"""Each op of `opdock.default_host`, such as `ops.huber_loss`."""

function.look_up_each_op(ops)  # A program from jax.export finds only the ops that have been looked up.

"""One call of one build of an op, as a parameter of JAX's primitives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from opdock import _native
from opdock._adapter import build, wiring
from opdock._adapter.types import Settings, Tensors, among, infer, spread
from opdock.jax._releases import type_like


class Wiring(wiring.Wiring):
    detach = "call jax.lax.stop_gradient on"

    def zeros(self, like: Any) -> Any:
        return jnp.zeros(like.shape, like.dtype)


class Build(build.Build):
    wiring_class = Wiring

    def __init__(self, op: _native.Op, parent: "Build | None" = None) -> None:
        self.offer: _native.XlaOffer = parent.offer if parent else _native.XlaOffer(op)
        super().__init__(op, parent)


@dataclass(frozen=True)
class Call:
    """Its operands are the given inputs, and its results the wanted outputs. It keeps its plugin loaded."""

    root: Build
    order: int
    settings: Settings
    given: int
    wanted: int

    def __repr__(self) -> str:
        return self.build.schema.title

    @property
    def build(self) -> Build:
        found = self.root
        for _ in range(self.order):
            found = found.differentiable()[0]
        return found

    @property
    def operand_names(self) -> list[str]:
        return among(self.given, self.build.schema.input_names)

    @property
    def result_names(self) -> list[str]:
        return among(self.wanted, self.build.schema.output_names)

    def inputs(self, operands: Sequence[Any]) -> Tensors:
        return spread(self.given, operands, len(self.build.schema.inputs))

    def outputs(self, results: Sequence[Any]) -> Tensors:
        return spread(self.wanted, results, len(self.build.schema.outputs))

    def own_types(self, operands: Sequence[Any]) -> list[tuple[str, list[Any]]]:
        """Of the results, as the op writes them."""
        types = among(self.wanted, infer(self.build.op, self.inputs(operands), self.settings))
        for name, found in zip(self.result_names, types, strict=True):
            if found is None:
                raise _native.BadCallError(f"{self}: it gives no {name} for these inputs")
            if found[0] == "float64" and jax.dtypes.canonicalize_dtype(jnp.float64) != jnp.float64:
                raise _native.BadCallError(f"{self}: its {name} is float64, so turn on jax_enable_x64")
        return types

    def result_types(self, operands: Sequence[Any]) -> list[Any]:
        """As JAX has them, from the operands' abstract values."""
        return [
            type_like(operands[0], shape, jax.dtypes.canonicalize_dtype(jnp.dtype(dtype)))
            for dtype, shape in self.own_types(operands)
        ]

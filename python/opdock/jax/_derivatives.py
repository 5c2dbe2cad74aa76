"""Derivatives in both modes, from an op's gradient op.

JAX finds a gradient by transposing tangents. So a second primitive stands for a call's tangents: its transpose is the
gradient op, and it is only ever computed in forward mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from opdock import _native
from opdock._adapter.types import Tensors, among, bits, spread
from opdock._schema import GRADIENT
from opdock.jax._call import Call
from opdock.jax._primitive import call_p, run
from opdock.jax._releases import allow_sharding, type_of, varying_alike

tangents_p = Primitive("opdock_tangents")
tangents_p.multiple_results = True


@dataclass(frozen=True)
class _Tangents:
    """Its operands are the call's, then the saved outputs, and then the tangents of the moving inputs."""

    call: Call
    saved: int
    moving: int
    asked: int

    def bind(self, inputs: Tensors, outputs: Tensors, tangents: Tensors) -> Tensors:
        operands = among(self.call.given, inputs) + among(self.saved, outputs) + among(self.moving, tangents)
        return spread(self.asked, tangents_p.bind(*varying_alike(operands), of=self), len(outputs))

    def result_types(self, operands: Sequence[Any]) -> list[Any]:
        return replace(self.call, wanted=self.asked).result_types(operands[: self.call.given.bit_count()])

    def transposed(self, upstreams: Sequence[Any], operands: Sequence[Any]) -> list[Any]:
        arrived = [None if type(each) is ad.Zero else each for each in upstreams]
        inputs, outputs, _ = self._parts(operands)
        slopes = self._pull_back(inputs, outputs, spread(self.asked, arrived, len(outputs)), self.moving)
        return [None] * (len(operands) - self.moving.bit_count()) + among(self.moving, slopes)

    def compute(self, *operands: Any) -> list[Any]:
        inputs, outputs, tangents = self._parts(operands)
        if self._is_gradient():
            return self._of_gradients(inputs, outputs, tangents)
        gradient, _ = self.call.build.differentiable()
        if gradient.wiring is None:
            raise _native.BadCallError(f"{self.call}: forward mode needs a second derivative, which its plugin lacks")

        # The gradient op is linear in what arrives, so its own gradient has the transpose of that map.
        def slopes_for(*upstreams: Any) -> list[Any]:
            arriving = spread(self.asked, upstreams, len(outputs))
            return among(self.moving, self._pull_back(inputs, outputs, arriving, self.moving))

        zeros = [jnp.zeros(each.shape, each.dtype) for each in self.result_types([type_of(each) for each in operands])]
        return list(jax.vjp(slopes_for, *varying_alike([operands[0], *zeros])[1:])[1](among(self.moving, tangents)))

    def _parts(self, operands: Sequence[Any]) -> tuple[Tensors, Tensors, Tensors]:
        schema, given, moving = self.call.build.schema, self.call.given.bit_count(), self.moving.bit_count()
        outputs = spread(self.saved, operands[given:], len(schema.outputs))
        return self.call.inputs(operands), outputs, spread(self.moving, operands[-moving:], len(schema.inputs))

    def _pull_back(self, inputs: Tensors, outputs: Tensors, upstreams: Tensors, needed: int) -> list[Any]:
        call = self.call
        if all(each is None for each in upstreams):
            return [None] * len(inputs)
        _, wiring = call.build.differentiable()
        types = call.outputs(call.result_types([type_of(each) for each in among(call.given, inputs)]))
        is_needed = [bool(needed >> index & 1) for index in range(len(inputs))]
        run_gradient = partial(run, call.root, call.order + 1)
        return wiring.pull_back(
            run_gradient, wiring.to_save(inputs, outputs), call.settings, types, upstreams, is_needed
        )

    def _is_gradient(self) -> bool:
        """Whether it is asked for gradients, and each tangent is of their subjects or of a gradient that arrives."""
        build = self.call.build
        kinds = [
            index in build.subjects or name.endswith(GRADIENT) for index, name in enumerate(build.schema.input_names)
        ]
        return build.order < 2 and None not in among(self.asked, build.subjects) and all(among(self.moving, kinds))

    def _of_gradients(self, inputs: Tensors, outputs: Tensors, tangents: Tensors) -> list[Any]:
        """A gradient op is linear in what arrives, and its derivative in the rest is symmetric."""
        call, subjects = self.call, self.call.build.subjects
        arrives = [name.endswith(GRADIENT) for name in call.build.schema.input_names]
        terms = []
        if self.moving & bits(arrives):
            linear = tuple(
                given if given is None or not is_upstream else jnp.zeros_like(given) if tangent is None else tangent
                for given, tangent, is_upstream in zip(inputs, tangents, arrives, strict=True)
            )
            terms.append(among(self.asked, run(call.root, call.order, linear, call.settings, self.asked)))
        if self.moving & ~bits(arrives):
            directions = tuple(None if subject is None else tangents[subject] for subject in subjects)
            asked = among(self.asked, subjects)
            slopes = self._pull_back(inputs, outputs, directions, sum(1 << subject for subject in asked))
            terms.append([slopes[subject] for subject in asked])
        return [sum(parts[1:], parts[0]) for parts in zip(*terms, strict=True)]


def _jvp(operands: Sequence[Any], given_tangents: Sequence[Any], *, call: Call) -> tuple[list[Any], list[Any]]:
    inputs = call.inputs(operands)
    tangents = call.inputs(
        [None if type(each) is ad.Zero or each.dtype == jax.dtypes.float0 else each for each in given_tangents]
    )
    if in_one_pass := _loss_with_its_gradients(call, inputs, tangents):
        return in_one_pass
    outputs = call.outputs(call_p.bind(*operands, call=call))
    found = _tangents_of(call, inputs, outputs, tangents)
    results = among(call.wanted, outputs)
    return results, [
        ad.Zero(type_of(result).to_tangent_aval()) if tangent is None else tangent
        for result, tangent in zip(results, among(call.wanted, found), strict=True)
    ]


def _tangents_of(call: Call, inputs: Tensors, outputs: Tensors, tangents: Tensors) -> list[Any]:
    """An output through which no gradient flows gets a primitive of its own, which raises only if it is used."""
    found: list[Any] = [None] * len(outputs)
    moving, wiring = bits([each is not None for each in tangents]), call.build.wiring
    rest = bits([each is not None and jnp.issubdtype(each.dtype, jnp.floating) for each in outputs]) if moving else 0
    if call.order and rest:
        before = call.root.lineage[call.order - 1]
        for output, offered in enumerate(before.offered):
            if offered is not None and rest >> offered & 1:
                forward_inputs, settings = before.forward_inputs(inputs), before.forward_settings(call.settings)
                forward = Call(
                    call.root,
                    call.order - 1,
                    settings,
                    bits([each is not None for each in forward_inputs]),
                    1 << output,
                )
                of_forward = forward.outputs([outputs[offered]])
                found[offered] = _tangents_of(forward, forward_inputs, of_forward, before.forward_inputs(tangents))[
                    output
                ]
                rest ^= 1 << offered
    flowing = rest & bits([taker is not None for taker in wiring.upstreams]) if wiring else 0
    saved = wiring.saved_outputs & call.wanted if wiring else 0
    for asked in [flowing, *(1 << index for index in among(rest ^ flowing, range(len(outputs))))]:
        made = _Tangents(call, saved, moving, asked).bind(inputs, outputs, tangents) if asked else ()
        found = [old if new is None else new for old, new in zip(found, made or found, strict=True)]
    return found


def _loss_with_its_gradients(call: Call, inputs: Tensors, tangents: Tensors) -> tuple[list[Any], list[Any]] | None:
    """A scalar loss can come from its gradient op, whose gradients then only need scaling."""
    wiring, moving = call.build.wiring, [each for each in tangents if each is not None]
    if wiring is None or call.wanted != 1 or wiring.saved_outputs or (offered := wiring.offered[0]) is None:
        return None
    (loss,) = call.result_types([type_of(each) for each in among(call.given, inputs)])
    # In half precision, a gradient may underflow before it is scaled.
    if loss.shape or not moving or any(each.dtype != loss.dtype for each in moving):
        return None
    wanted = wiring.wanted_for([each is not None for each in tangents]) | 1 << offered
    arriving = call.outputs([jnp.ones((), loss.dtype)])
    given = wiring.gradient_inputs(wiring.to_save(inputs, call.outputs([None])), call.outputs([loss]), arriving)
    made = run(call.root, call.order + 1, given, wiring.gradient_settings(call.settings), wanted)
    terms = [
        (made[slope] * each).sum()
        for slope, each in zip(wiring.slopes, tangents, strict=True)
        if each is not None and slope is not None
    ]
    return [made[offered]], [sum(terms[1:], terms[0])]


def _map_tangents(operands: Sequence[Any], axes: Sequence[int | None], *, of: _Tangents) -> tuple[Any, list[int]]:
    return jax.vmap(of.compute, tuple(axes))(*operands), [0] * of.asked.bit_count()


def _jvp_of_tangents(operands: Sequence[Any], tangents: Sequence[Any], *, of: _Tangents) -> Any:
    moving = {index: each for index, each in enumerate(tangents) if type(each) is not ad.Zero}

    def compute(varying: dict[int, Any]) -> list[Any]:
        return of.compute(*(varying.get(index, each) for index, each in enumerate(operands)))

    return jax.jvp(compute, ({index: operands[index] for index in moving},), (moving,))


def _compute(*operands: Any, of: _Tangents) -> list[Any]:
    return of.compute(*operands)


ad.primitive_jvps[call_p] = _jvp
tangents_p.def_impl(_compute)
tangents_p.def_abstract_eval(lambda *operands, of: of.result_types(operands))
mlir.register_lowering(tangents_p, mlir.lower_fun(_compute, multiple_results=True))
ad.primitive_jvps[tangents_p] = _jvp_of_tangents
ad.primitive_transposes[tangents_p] = lambda upstreams, *operands, of: of.transposed(upstreams, operands)
batching.primitive_batchers[tangents_p] = _map_tangents
allow_sharding(tangents_p)

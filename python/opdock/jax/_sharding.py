"""A call whose batch is sharded: each device computes its own part, and only sums cross between them."""

import inspect
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from opdock._adapter.batch import Batch
from opdock.jax._call import Call
from opdock.jax._releases import has_sharding_in_types, type_of

Compute = Callable[..., Sequence[Any]]


class _Split:
    """Which of a call's operands and results are cut along their first axis."""

    def __init__(self, call: Call, operands: Sequence[Any]) -> None:
        self._call = call
        batch = Batch.of(call.build, call.inputs(operands), call.settings, call.wanted)
        self._batch = batch if batch and batch.can_split() else None
        self._items = operands[0].shape[0] if self._batch else 0
        self.cuts_operand, self.cuts_result = (
            [self._cuts(name) for name in names] for names in (call.operand_names, call.result_names)
        )

    def _cuts(self, port: str) -> bool:
        return self._batch is not None and not (self._batch.is_shared(port) or self._batch.is_reduced(port))

    def axes_of(self, mesh: Any, specs: Sequence[Any]) -> tuple[str, ...]:
        """Those of the mesh that the batch is sharded over. With none, each device computes all of it."""
        leading = [spec[0] if len(spec) else None for spec in specs]
        found = next((axes for axes, cuts in zip(leading, self.cuts_operand, strict=True) if axes and cuts), ())
        axes = found if isinstance(found, tuple) else (found,)
        return axes if self._items % math.prod(mesh.shape[axis] for axis in axes) == 0 else ()

    def warn_if_gathered(self, axes: tuple[str, ...], specs: Sequence[Any]) -> None:
        if not axes and len(specs[0]) and specs[0][0]:
            message = (
                f"{self._call}: its batch is sharded, but this call cannot be split, so each device gathers all of it. "
                'Shard the batch evenly, and pass reduction="none" or "sum"; an op also needs a batch table.'
            )
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def specs(self, axes: tuple[str, ...], cuts: list[bool]) -> tuple[Any, ...]:
        return tuple(PartitionSpec(axes) if axes and each else PartitionSpec() for each in cuts)

    def on_each_device(self, compute: Compute, mesh: Any, axes: tuple[str, ...]) -> Compute:
        batch, devices = self._batch, math.prod(mesh.shape[axis] for axis in axes)
        if batch is None or not axes:
            return compute

        def share(port: str, array: Any) -> Any:
            return array / devices if batch.reduction == "mean" and batch.is_reduced(port) else array

        def compute_part(*operands: Any) -> tuple[Any, ...]:
            results = map(share, self._call.result_names, compute(*map(share, self._call.operand_names, operands)))
            return tuple(
                each if cuts else jax.lax.psum(each, axes) for each, cuts in zip(results, self.cuts_result, strict=True)
            )

        return compute_part


def with_explicit_sharding(call: Call, compute: Compute, operands: Sequence[Any]) -> Sequence[Any]:
    """For operands whose types say how they are sharded. `compute` sees none that is."""
    shardings = [type_of(each).sharding for each in operands] if has_sharding_in_types else []
    mesh = next((each.mesh for each in shardings if any(each.spec)), None)
    if mesh is None:
        return compute(*operands)
    split, specs = _Split(call, operands), [each.spec for each in shardings]
    axes = split.axes_of(mesh, specs)
    split.warn_if_gathered(axes, specs)
    in_specs, out_specs = split.specs(axes, split.cuts_operand), split.specs(axes, split.cuts_result)
    part = split.on_each_device(compute, mesh, axes)

    def compute_all(*whole: Any) -> Any:
        placed = [
            jax.sharding.reshard(each, NamedSharding(mesh, spec)) for each, spec in zip(whole, in_specs, strict=True)
        ]
        return jax.shard_map(lambda *parts: tuple(part(*parts)), mesh=mesh, in_specs=in_specs, out_specs=out_specs)(
            *placed
        )

    is_traced = any(isinstance(each, jax.core.Tracer) for each in operands)
    return list((compute_all if is_traced else jax.jit(compute_all))(*operands))


def partitioned(call: Call, compute: Compute, *operands: Any) -> Sequence[Any]:
    """For the compiler's own partitioning, which calls back here while it compiles."""
    split = _Split(call, operands)

    def specs_of(shapes: Sequence[Any]) -> list[Any]:
        return [getattr(each.sharding, "spec", ()) for each in shapes]

    def shardings(mesh: Any, shapes: Sequence[Any], cuts: list[bool]) -> tuple[Any, ...]:
        return tuple(NamedSharding(mesh, spec) for spec in split.specs(split.axes_of(mesh, specs_of(shapes)), cuts))

    def of_results(mesh: Any, shapes: Sequence[Any], _results: Any) -> tuple[Any, ...]:
        return shardings(mesh, shapes, split.cuts_result)

    def partition(mesh: Any, shapes: Sequence[Any], results: Any) -> tuple[Any, ...]:
        axes = split.axes_of(mesh, specs_of(shapes))
        split.warn_if_gathered(axes, specs_of(shapes))
        part = split.on_each_device(whole, mesh, axes)
        return mesh, part, of_results(mesh, shapes, results), shardings(mesh, shapes, split.cuts_operand)

    def whole(*parts: Any) -> tuple[Any, ...]:
        return tuple(compute(*parts))

    function: Any = custom_partitioning(whole)
    rules = {"infer_sharding_from_operands": of_results, "sharding_rule": _rule(call, split, operands)}
    function.def_partition(
        partition=partition,
        **{name: rules[name] for name in rules if name in inspect.signature(function.def_partition).parameters},
    )
    return function(*operands)  # type: ignore[no-any-return]


def _rule(call: Call, split: _Split, operands: Sequence[Any]) -> str:
    """In the notation of einsum, where only the batch has one name throughout."""
    ranks = [each.ndim for each in operands] + [len(shape) for _, shape in call.own_types(operands)]
    terms = [
        " ".join("batch" if cuts and axis == 0 else f"port{port}_{axis}" for axis in range(rank))
        for port, (rank, cuts) in enumerate(zip(ranks, split.cuts_operand + split.cuts_result, strict=True))
    ]
    return f"{', '.join(terms[: len(operands)])} -> {', '.join(terms[len(operands) :])}"

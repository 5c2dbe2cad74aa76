"""vmap of an op: one call where its batch table allows that, and otherwise a call for each sample."""

from collections.abc import Callable, Sequence

import torch

from opdock._adapter.batch import Batch
from opdock.torch._build import Build, Settings, Tensors

Run = Callable[[Tensors, Settings, int], Tensors]


def mapped(
    build: Build, run: Run, size: int, axes: Sequence[int | None], inputs: Tensors, settings: Settings, wanted: int
) -> Tensors:
    """`axes` has each input's mapped axis, if it has one. In the outputs, that axis is the first."""
    moved = tuple(
        each if axis is None or each is None else each.movedim(axis, 0) for each, axis in zip(inputs, axes, strict=True)
    )

    def sample(index: int) -> Tensors:
        return tuple(
            each if axis is None or each is None else each[index] if size else each.new_zeros(each.shape[1:])
            for each, axis in zip(moved, axes, strict=True)
        )

    is_mapped = [axis is not None for axis in axes]
    batch = Batch.of(build, sample(0), settings, wanted)
    if batch and (stack := batch.stacked(size, is_mapped, wanted, torch.broadcast_to)):
        return stack.run(run, moved, is_mapped, wanted)
    by_output = zip(*(run(sample(index), settings, wanted) for index in range(max(size, 1))), strict=True)
    return tuple(None if parts[0] is None else torch.stack(parts)[:size] for parts in by_output)

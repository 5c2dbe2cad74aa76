"""vmap of an op: one call where its batch table allows that, and otherwise a call for each sample."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from opdock._schema import GRADIENT, Schema
from opdock.torch._build import Build, Settings, Tensors, output_types

Run = Callable[[Tensors, Settings, int], Tensors]


def mapped(
    build: Build, run: Run, size: int, axes: Sequence[int | None], inputs: Tensors, settings: Settings, wanted: int
) -> Tensors:
    """`axes` has each input's mapped axis, if it has one. In the outputs, that axis is the first."""
    moved = [
        each if axis is None or each is None else each.movedim(axis, 0) for each, axis in zip(inputs, axes, strict=True)
    ]

    def sample(index: int) -> Tensors:
        return tuple(
            each if axis is None or each is None else each[index] if size else each.new_zeros(each.shape[1:])
            for each, axis in zip(moved, axes, strict=True)
        )

    if size and _has_batch(build, axes, sample(0), wanted) and (batch := _Batch.of(build, size, sample(0), settings)):
        folded = [
            each if each is None else batch.fold(name, each, axis is not None)
            for name, each, axis in zip(build.schema.input_names, moved, axes, strict=True)
        ]
        outputs = run(tuple(folded), batch.settings, wanted)
        return tuple(
            batch.unfold(name, each) if each is not None and wanted >> index & 1 else None
            for index, (name, each) in enumerate(zip(build.schema.output_names, outputs, strict=True))
        )
    by_output = zip(*(run(sample(index), settings, wanted) for index in range(max(size, 1))), strict=True)
    return tuple(None if parts[0] is None else torch.stack(parts)[:size] for parts in by_output)


def _stem(port: str) -> str:
    return port.replace(GRADIENT, "")


def _has_batch(build: Build, axes: Sequence[int | None], sample: Tensors, wanted: int) -> bool:
    table = build.root[1].facts["batch"]
    if table is None or sample[0] is None or table["rank"] not in (0, sample[0].dim()):
        return False
    batched = table["batched_inputs"] + table["batched_outputs"]
    given = [
        (_stem(name), axis)
        for name, each, axis in zip(build.schema.input_names, sample, axes, strict=True)
        if each is not None
    ]
    # The gradient of a shared input would be the sum over all samples.
    return all(name in batched or (name in table["shared_inputs"] and axis is None) for name, axis in given) and all(
        _stem(name) in batched for index, name in enumerate(build.schema.output_names) if wanted >> index & 1
    )


def _setting(schema: Schema, settings: Settings, name: str) -> Any:
    if name not in schema.attribute_names:
        return None
    index = schema.attribute_names.index(name)
    return schema.attributes[index].get("default") if settings[index] is None else settings[index]


def _with(schema: Schema, settings: Settings, changes: dict[str, Any]) -> Settings:
    return tuple(changes.get(name, value) for name, value in zip(schema.attribute_names, settings, strict=True))


class _Batch:
    """All samples as one call. A reduced loss is computed unreduced, and so its gradient arrives at each element."""

    def __init__(
        self, root: Schema, size: int, settings: Settings, loss_shape: list[int] | None, is_mean: bool
    ) -> None:
        self._table = root.facts["batch"]
        self._loss = root.output_names[0]
        self._size = size
        self.settings = settings
        self._loss_shape = loss_shape
        self._divisor = math.prod(loss_shape) if loss_shape is not None and is_mean else 1

    @classmethod
    def of(cls, build: Build, size: int, sample: Tensors, settings: Settings) -> "_Batch | None":
        (op, root), schema = build.root, build.schema
        table = root.facts["batch"]
        reduction = _setting(schema, settings, "reduction") or "none"
        if reduction not in ("none", "sum") and not (reduction == "mean" and table["has_plain_mean"]):
            return None
        # This also refuses a sample that only the new axis would make valid.
        inputs = dict(zip(schema.input_names, sample, strict=True))
        named = dict(zip(schema.attribute_names, settings, strict=True)) | {"reduction": "none"}
        loss = output_types(
            op, root, [inputs.get(name) for name in root.input_names], tuple(map(named.get, root.attribute_names))
        )[0]
        if loss is None or math.prod(loss[1]) == 0:
            return None
        changes: dict[str, Any] = {"reduction": "none"}
        if table["rank"] == 0 and isinstance(axis := _setting(schema, settings, "axis"), int) and axis >= 0:
            changes["axis"] = axis + 1
        return cls(
            root, size, _with(schema, settings, changes), None if reduction == "none" else loss[1], reduction == "mean"
        )

    def fold(self, port: str, tensor: Tensor, is_mapped: bool) -> Tensor:
        if _stem(port) in self._table["shared_inputs"]:
            return tensor
        if not is_mapped:
            tensor = tensor.expand(self._size, *tensor.shape)
        if self._loss_shape is not None and _stem(port) == self._loss:
            tensor = (tensor / self._divisor).reshape(-1, *[1] * len(self._loss_shape)).expand(-1, *self._loss_shape)
        return tensor.flatten(0, 1) if self._table["rank"] else tensor

    def unfold(self, port: str, tensor: Tensor) -> Tensor:
        if self._loss_shape is not None and _stem(port) == self._loss:
            return tensor.reshape(self._size, -1).sum(1) / self._divisor
        return tensor.unflatten(0, (self._size, tensor.shape[0] // self._size)) if self._table["rank"] else tensor

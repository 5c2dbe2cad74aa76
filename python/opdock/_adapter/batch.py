"""How one call can stand for several, by its op's batch table. <opdock/ext/batch.h> has the rules."""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from opdock import _native
from opdock._adapter.build import Build
from opdock._adapter.types import Settings, Tensors, among, infer
from opdock._schema import GRADIENT


def _stem(port: str) -> str:
    return port.replace(GRADIENT, "")


class Batch:
    """One call, as a batch of items that do not affect each other."""

    def __init__(self, build: Build, inputs: Tensors, settings: Settings) -> None:
        self._build = build
        self._inputs = dict(zip(build.schema.input_names, inputs, strict=True))
        self._settings = dict(zip(build.schema.attribute_names, settings, strict=True))
        self._table = build.root[1].facts["batch"]
        self.reduction: str = self._setting("reduction") or "none"

    @classmethod
    def of(cls, build: Build, inputs: Tensors, settings: Settings, wanted: int) -> "Batch | None":
        """The inputs need only a dtype and a shape."""
        table = build.root[1].facts["batch"]
        if table is None or table["rank"] not in (0, len(inputs[0].shape)):
            return None
        batch = cls(build, inputs, settings)
        given = [name for name, each in batch._inputs.items() if each is not None]
        known = table["batched_inputs"] + table["batched_outputs"] + table["shared_inputs"]
        if any(_stem(name) not in known for name in given + among(wanted, build.schema.output_names)):
            return None
        is_plain = batch.reduction in ("none", "sum") or (batch.reduction == "mean" and table["has_plain_mean"])
        return batch if is_plain else None

    def is_shared(self, port: str) -> bool:
        return _stem(port) in self._table["shared_inputs"]

    def is_reduced(self, port: str) -> bool:
        """Whether it is the loss of all items, or a gradient of that."""
        return self.reduction != "none" and _stem(port) == self._build.root[1].output_names[0]

    def can_split(self) -> bool:
        """Whether the first axis of its batched ports counts items."""
        if self._table["rank"]:
            return True
        axis, inputs = self._setting("axis"), dict(self._inputs)
        for name, each in inputs.items():
            if each is not None and not (self.is_shared(name) or self.is_reduced(name)):
                if not each.shape:
                    return False
                inputs[name] = SimpleNamespace(dtype=each.dtype, shape=each.shape[1:])
        try:
            self._unreduced_loss(inputs, {"axis": axis - 1} if isinstance(axis, int) and axis > 0 else {})
        except _native.BadCallError:
            return False
        return bool(axis != 0)

    def stacked(self, size: int, is_mapped: Sequence[bool], wanted: int, broadcast_to: Any) -> "Stack | None":
        """For `size` such calls, which differ in the inputs that are mapped."""
        schema = self._build.schema
        # The gradient of a shared input would be the sum over all calls.
        varying = [name for name, mapped in zip(schema.input_names, is_mapped, strict=True) if mapped]
        if not size or any(map(self.is_shared, varying + among(wanted, schema.output_names))):
            return None
        loss = self._unreduced_loss(
            self._inputs, {}
        )  # This also refuses a call that only the new axis would make valid.
        if loss is None or math.prod(loss[1]) == 0:
            return None
        changes: dict[str, Any] = {"reduction": "none"}
        if self._table["rank"] == 0 and isinstance(axis := self._setting("axis"), int) and axis >= 0:
            changes["axis"] = axis + 1
        settings = tuple(changes.get(name, value) for name, value in self._settings.items())
        return Stack(self, size, settings, loss[1], broadcast_to)

    def _setting(self, name: str) -> Any:
        default = next((each.get("default") for each in self._build.schema.attributes if each["name"] == name), None)
        return default if self._settings.get(name) is None else self._settings[name]

    def _unreduced_loss(self, inputs: dict[str, Any], changes: dict[str, Any]) -> Any:
        op, root = self._build.root
        named = self._settings | {"reduction": "none"} | changes
        return infer(op, [inputs.get(name) for name in root.input_names], tuple(map(named.get, root.attribute_names)))[
            0
        ]


class Stack:
    """Several calls as one. A reduced loss is computed unreduced, and so its gradient arrives at each element."""

    def __init__(self, batch: Batch, size: int, settings: Settings, loss_shape: list[int], broadcast_to: Any) -> None:
        self._batch = batch
        self._size = size
        self._settings = settings
        self._loss_shape = loss_shape
        self._divisor = math.prod(loss_shape) if batch.reduction == "mean" else 1
        self._broadcast_to = broadcast_to

    def run(
        self, run: Callable[[Tensors, Settings, int], Tensors], inputs: Tensors, is_mapped: Sequence[bool], wanted: int
    ) -> Tensors:
        """The mapped axis is the first, in the outputs too."""
        schema = self._batch._build.schema
        folded = [
            each if each is None else self._fold(name, each, mapped)
            for name, each, mapped in zip(schema.input_names, inputs, is_mapped, strict=True)
        ]
        outputs = zip(schema.output_names, run(tuple(folded), self._settings, wanted), strict=True)
        return tuple(
            self._unfold(name, each) if each is not None and wanted >> index & 1 else None
            for index, (name, each) in enumerate(outputs)
        )

    def _fold(self, port: str, tensor: Any, is_mapped: bool) -> Any:
        if self._batch.is_shared(port):
            return tensor
        if not is_mapped:
            tensor = self._broadcast_to(tensor, (self._size, *tensor.shape))
        if self._batch.is_reduced(port):
            spread = (tensor / self._divisor).reshape(self._size, *[1] * len(self._loss_shape))
            tensor = self._broadcast_to(spread, (self._size, *self._loss_shape))
        return tensor.reshape(self._size * tensor.shape[1], *tensor.shape[2:]) if self._batch._table["rank"] else tensor

    def _unfold(self, port: str, tensor: Any) -> Any:
        if self._batch.is_reduced(port):
            return tensor.reshape(self._size, -1).sum(1) / self._divisor
        if not self._batch._table["rank"]:
            return tensor
        return tensor.reshape(self._size, tensor.shape[0] // self._size, *tensor.shape[1:])

"""One build of an op, tied to that build's gradient op. Its plugin stays loaded for as long as this is referred to."""

from typing import Any

from opdock import _native
from opdock._adapter.wiring import Wiring
from opdock._schema import Schema


class Build:
    wiring_class: type[Wiring]

    def __init__(self, op: _native.Op, parent: "Build | None" = None) -> None:
        self.op = op
        self.schema = schema = Schema(op)
        self.order: int = parent.order + 1 if parent else 0
        """How many gradient ops away from its function's own op it is."""
        self.root: tuple[_native.Op, Schema] = parent.root if parent else (op, schema)
        self.lineage: list[Wiring] = parent.lineage if parent else []
        """The wiring from each order to the next."""
        self.subjects = [op.differentiated_input(index) for index in range(len(schema.outputs))]
        """For each output: the input whose gradient it is, if it is one."""

        gradient, wiring = op.gradient(), op.gradient_wiring()
        self.gradient: Any = type(self)(gradient, self) if gradient else None
        self.wiring = self.wiring_class(schema, self.gradient.schema, wiring) if wiring and self.gradient else None
        if self.wiring:
            self.lineage.insert(0, self.wiring)

    def differentiable(self) -> tuple[Any, Wiring]:
        """Its gradient op, and the wiring to that."""
        if self.wiring is None:
            raise _native.BadCallError(self.lack_of_gradient())
        return self.gradient, self.wiring

    def lack_of_gradient(self) -> str:
        if self.schema.name.endswith("_grad_grad") or self.order > 1:
            return f"{self.schema.title}: its plugin gives no third derivatives"
        if any(subject is not None for subject in self.subjects):
            return f"{self.schema.title}: its plugin gives no second derivatives through it"
        return f"{self.schema.title}: it has no gradient; {self.wiring_class.detach} its inputs"

"""Registers one build of an op with PyTorch.

Each build is a custom op of its own, tied to that build's gradient op. So no reload can split a forward pass from its
backward pass, in eager mode or in a compiled graph. A captured graph may run its kernels at any time, so a build that
was registered stays loaded.
"""

import functools
import os
import threading
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock._schema import OUTPUTS, Schema
from opdock.torch._autograd import Backward, refusal
from opdock.torch._forward_mode import RefusingTangents
from opdock.torch._kernel import Kernel, dtype_name

_TYPES = {
    "double": "float",
    "int64": "int",
    "bool": "bool",
    "string": "str",
    "double list": "float[]",
    "int64 list": "int[]",
    "string list": "str[]",
}
_HALVES = (torch.float16, torch.bfloat16)

_library = torch.library.Library("opdock", "FRAGMENT")
_registered: dict[int, "CustomOp"] = {}
_registering = threading.RLock()
# A watching thread may be registering, and a child must not inherit that half done.
os.register_at_fork(
    before=_registering.acquire, after_in_parent=_registering.release, after_in_child=_registering.release
)


def custom_op_for(op: _native.Op) -> "CustomOp":
    with _registering:
        if op.identity() not in _registered:
            _registered[op.identity()] = CustomOp(op)
        return _registered[op.identity()]


def _signature(schema: Schema) -> str:
    inputs = [f"Tensor{'?' if port['optional'] else ''}" for port in schema.inputs]
    attributes = [f"{_TYPES[attribute['type']]}?" for attribute in schema.attributes]
    arguments = [f"{kind} _{name}" for kind, name in zip(inputs + attributes, schema.keywords, strict=True)]
    results = "Tensor" if len(schema.outputs) == 1 else f"({', '.join(['Tensor'] * len(schema.outputs))})"
    return f"({', '.join(arguments)}, int wanted) -> {results}"


class CustomOp:
    def __init__(self, op: _native.Op) -> None:
        self.schema = schema = Schema(op)
        name = f"{schema.name}_{schema.version.replace('.', '_')}"
        rebuilds = sum(other.schema.title == schema.title for other in _registered.values())
        name += f"_rebuild_{rebuilds}" if rebuilds else ""

        kernel = Kernel(op, schema)
        _library.define(name + _signature(schema), tags=(torch.Tag.pt2_compliant_tag,))
        self.overload = getattr(torch.ops.opdock, name).default
        for key in ("CPU", "CUDA"):
            _library.impl(name, kernel.run, key)
        torch.library.register_fake(self.overload, kernel.infer, lib=_library)

        self._always_wanted = 0
        guarding: Any = RefusingTangents(_library, schema.title)
        self._subjects = [op.differentiated_input(index) for index in range(len(schema.outputs))]
        """For each output: the input whose gradient it is, if it is one."""
        gradient_op, wiring = op.gradient(), op.gradient_wiring()
        if gradient_op and wiring:
            gradient = custom_op_for(gradient_op)
            backward = Backward(schema, gradient.schema, wiring, gradient.overload)
            self._always_wanted = backward.needed_outputs
            torch.library.register_autograd(
                self.overload, backward.backward, setup_context=backward.setup_context, lib=guarding
            )
        else:
            is_gradient = any(subject is not None for subject in self._subjects)
            torch.library.register_autograd(self.overload, refusal(schema, is_gradient), lib=guarding)

        floating = [port["dtypes"] for port in schema.inputs if "float32" in port["dtypes"]]
        if any(dtype_name(half) not in dtypes for dtypes in floating for half in _HALVES):
            for device in ("cpu", "cuda"):
                _library.impl(name, functools.partial(self._in_float32, device), f"Autocast{device.upper()}")

        self._output_names = [port["name"] for port in schema.outputs]

    def _in_float32(self, device: str, *arguments: Any) -> Any:
        """Autocast, for an op that cannot read half precision itself."""
        with torch.autocast(device, enabled=False):
            return self.overload(*(a.float() if isinstance(a, Tensor) and a.dtype in _HALVES else a for a in arguments))

    def arguments(
        self, usual_outputs: list[int], inputs: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[tuple[Any, ...], list[int]]:
        """What `overload` takes for this call, and which of its results to return. torch.compile traces this."""
        schema = self.schema
        if len(inputs) > len(schema.inputs):
            raise TypeError(f"{schema.name}() takes {len(schema.inputs)} inputs, and its attributes by name")
        names = named.pop(OUTPUTS, None)
        values = [*inputs, *[named.pop(keyword, None) for keyword in schema.keywords[len(inputs) :]]]
        if named:
            raise TypeError(f"{schema.name}() cannot take {', '.join(named)}; its arguments are {schema.signature()}")
        for port, value in zip(schema.inputs, values):  # noqa: B905 (PyTorch 2.4 cannot trace `strict`)
            if value is None and not port["optional"]:
                raise _native.BadCallError(f"{schema.title}: the input {port['name']} is missing")

        if names is None:  # The gradient of an absent input is left out.
            results = [index for index in usual_outputs if values[self._subjects[index] or 0] is not None]
        else:
            for name in names:
                if name not in self._output_names:
                    raise _native.BadCallError(
                        f"{schema.title}: it has no output {name!r}; it has {self._output_names}"
                    )
            results = [self._output_names.index(name) for name in names]
        wanted = self._always_wanted
        for index in results:
            wanted |= 1 << index
        return (*values, wanted), results

"""The first release's custom ops, such as `opdock::huber_loss_1_0_0`, which the programs that it saved name.

Each is defined when it is first looked up, and runs the present version of the same major version.
"""

import re
import threading
from typing import Any

import torch

from opdock import _native
from opdock.torch import _keys, _routes

_NAME = re.compile(r"(\w+?)_(\d+)_\d+_\d+(?:_rebuild_\d+)?")
_TYPES = {
    "double": "float",
    "int64": "int",
    "bool": "bool",
    "string": "str",
    "double list": "float[]",
    "int64 list": "int[]",
    "string list": "str[]",
}
# A program passes its arguments by position, so a signature must leave out what an op has gained since.
_GAINED = {
    "label_smooth_cross_entropy": {"Weight", "axis", "empty_mean_is_nan"},
    "linear_chain_crf": {"Candidates"},
    "query_rank_loss": {"Length", "Mask"},
}

_library = torch.library.Library("opdock", "FRAGMENT")
_defining = threading.RLock()
_defined: set[str] = set()


def _define(name: str, op: str, major: str) -> None:
    key = f"{op} {major} #0"
    schema = _keys.build_of(key, 0).schema
    kinds = ["Tensor?"] * len(schema.inputs) + [f"{_TYPES[kind]}?" for kind in schema.attribute_types]
    gained = _GAINED.get(op.removesuffix("_grad"), set())
    everything = zip(schema.input_names + schema.attribute_names, schema.keywords, kinds, strict=True)
    kept = {each: f"{kind} _{keyword}" for each, keyword, kind in everything if each not in gained}
    output_names = schema.output_names

    def run(*arguments: Any) -> Any:
        build = _keys.build_of(key, 0)
        now, given = build.schema, dict(zip(kept, arguments, strict=False))
        asked = [
            each
            for index, each in enumerate(output_names)
            if arguments[-1] >> index & 1 or not schema.outputs[index]["optional"]
        ]
        wanted = sum(1 << position for position in now.output_positions(asked))
        inputs, settings = tuple(map(given.get, now.input_names)), tuple(map(given.get, now.attribute_names))
        outputs = dict(zip(now.output_names, _routes.run(build, inputs, settings, wanted), strict=True))
        results = tuple(
            outputs[each] if each in asked else arguments[0].new_empty(0, dtype=torch.float32) for each in output_names
        )
        return results[0] if len(results) == 1 else results

    results = "Tensor" if len(output_names) == 1 else f"({', '.join(['Tensor'] * len(output_names))})"
    _defined.add(name)  # Defining it looks it up.
    _library.define(f"{name}({', '.join(kept.values())}, int wanted) -> {results}")
    _library.impl(name, run, "CompositeImplicitAutograd")


class _Namespace(torch._ops._OpNamespace):
    __module__ = torch._ops.__name__  # An op is saved under its namespace's module.

    def __getattr__(self, name: str) -> Any:
        if parts := _NAME.fullmatch(name):
            with _defining:
                try:
                    if name not in _defined:
                        _define(name, parts[1], parts[2])
                except _native.NotFoundError as error:
                    raise AttributeError(str(error)) from None
        return super().__getattr__(name)


torch.ops.opdock.__class__ = _Namespace

"""opdock's own ops, written again in PyTorch's.

They are slow. They serve where a kernel cannot: in a standard ONNX graph, and for a derivative that no plugin gives.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from opdock._schema import Schema
from opdock.torch._definitions import crf, losses
from opdock.torch._definitions.parts import NotDefinedError

__all__ = ["NotDefinedError", "is_defined", "run_definition"]

_BY_PLUGIN: dict[str, list[Any]] = {
    "huber_loss": [losses.huber_loss],
    "label_smooth": [losses.label_smooth, losses.label_smooth_cross_entropy, losses.soft_cross_entropy],
    "linear_chain_crf": [crf.linear_chain_crf, crf.crf_decoding, crf.crf_marginals],
    "log_loss": [losses.log_loss, losses.log_loss_with_logits, losses.weighted_log_loss_with_logits],
    "rank_loss": [losses.rank_loss, losses.query_rank_loss],
}
_DEFINITIONS = {(plugin, each.__name__): each for plugin, functions in _BY_PLUGIN.items() for each in functions}


def is_defined(schema: Schema) -> bool:
    return schema.version.startswith("1.") and (schema.facts["plugin"], schema.name) in _DEFINITIONS


def run_definition(
    schema: Schema, inputs: Sequence[Tensor | None], settings: Sequence[Any], wanted: int
) -> tuple[Tensor | None, ...]:
    """One for each of the op's outputs. Half precision is computed, and comes out, as float32."""
    if not is_defined(schema):
        raise NotDefinedError("this op")
    definition = _DEFINITIONS[schema.facts["plugin"], schema.name]
    takes = inspect.signature(definition).parameters
    ports = [each for each in takes.values() if each.kind != each.KEYWORD_ONLY]
    # A later version of the plugin may have more than the definition knows.
    for name, given in [*zip(schema.input_names, inputs, strict=True)][len(ports) :]:
        if given is not None:
            raise NotDefinedError(f"its input {name}")
    named = {}
    for attribute, given in zip(schema.attributes, settings, strict=True):
        if attribute["name"] in takes:
            value: Any = attribute.get("default") if given is None else given
            named[attribute["name"]] = value.item() if hasattr(value, "item") else value
        elif given is not None:
            raise NotDefinedError(f"its attribute {attribute['name']}")

    halves = (torch.float16, torch.bfloat16)
    widened = [each.float() if each is not None and each.dtype in halves else each for each in inputs[: len(ports)]]
    made = definition(*widened, **named)
    outputs = made if isinstance(made, tuple) else (made,)
    if wanted >> len(outputs):
        raise NotDefinedError(f"its output {schema.output_names[wanted.bit_length() - 1]}")
    return (*outputs, *[None] * (len(schema.outputs) - len(outputs)))

"""Attributes as the JSON text that the native adapters read. ONNX's and XLA's own attributes cannot hold every type."""

import json
import math
from collections.abc import Sequence
from typing import Any

from opdock._schema import Schema


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def attributes_json(schema: Schema, settings: Sequence[Any]) -> str:
    """`settings` has one for each attribute, with None for its default."""
    given = zip(schema.attribute_names, settings, strict=True)
    return json.dumps({name: _plain(value) for name, value in given if value is not None})

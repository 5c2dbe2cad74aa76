"""Tensors of any framework, and their types as the host takes them."""

from collections.abc import Sequence
from typing import Any

from opdock import _native
from opdock._schema import Schema

Tensors = tuple[Any, ...]
"""One for each input or output of an op, with None for what is absent."""
Settings = tuple[Any, ...]
"""One for each attribute, with None for its default."""
OutputTypes = list[tuple[str, list[Any]] | None]

_UNKNOWN = -1


def dtype_name(dtype: object) -> str:
    return str(dtype).rpartition(".")[2]


def require_known_dtypes(schema: Schema, dtypes: Sequence[object]) -> None:
    for port, dtype in zip(schema.inputs, dtypes, strict=True):
        if dtype is not None and dtype_name(dtype) not in port["dtypes"]:
            allowed = " or ".join(port["dtypes"])
            raise _native.BadCallError(f"{schema.title}: {port['name']} is {dtype_name(dtype)}; it must be {allowed}")


def named_types(inputs: Sequence[Any]) -> tuple[tuple[str, tuple[int, ...]] | None, ...]:
    return tuple(None if each is None else (dtype_name(each.dtype), tuple(each.shape)) for each in inputs)


def infer(op: _native.Op, inputs: Sequence[Any], settings: Settings) -> OutputTypes:
    """The inputs need only a dtype and a shape, whose sizes may be symbolic."""

    def ask(extent_of: Any) -> list[Any]:
        types = [None if t is None else (dtype_name(t.dtype), [extent_of(n) for n in t.shape]) for t in inputs]
        return _native.infer(op, types, settings)

    def extent(at: int, axis: int, plus: int) -> Any:
        source = None if at == _native.CONSTANT else inputs[at]
        return plus if source is None else source.shape[axis] + plus

    answers = ask(lambda size: size if isinstance(size, int) else _UNKNOWN)
    if any(source == _native.ASK_AGAIN for answer in answers if answer for source, _, _ in answer[1]):
        answers = ask(int)  # This specialises the graph to the present sizes.
    return [answer and (answer[0], [extent(*rule) for rule in answer[1]]) for answer in answers]


def bits(is_set: Sequence[object]) -> int:
    """A set of ports is an int, with a bit for each."""
    return sum(1 << index for index, each in enumerate(is_set) if each)


def among(ports: int, items: Sequence[Any]) -> list[Any]:
    return [each for index, each in enumerate(items) if ports >> index & 1]


def spread(ports: int, items: Sequence[Any], count: int) -> Tensors:
    """Undoes `among`, with None for the other ports. torch.compile traces this."""
    placed, taken = [], 0
    for index in range(count):
        placed.append(items[taken] if ports >> index & 1 else None)
        taken += ports >> index & 1
    return tuple(placed)

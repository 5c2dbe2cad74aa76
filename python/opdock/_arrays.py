"""Turns lists, and the arrays that the native module cannot read where they lie, into plain NumPy arrays."""

from collections.abc import Sequence
from typing import Any

from opdock import _native

# NumPy is imported in each function, since at the top it would slow the start of the opdock program.


def plain_array(value: Any, name: str) -> Any:
    """Contiguous, aligned, and in this machine's byte order."""
    import numpy as np

    if np.ma.is_masked(value):
        raise _native.BadCallError(f"{name} has masked elements, which an op would read; fill them, or leave them out")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise _native.BadCallError(f"{name} is no array: {error}") from None
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def from_numbers(numbers: Any, name: str, dtypes: Sequence[str], keeps_own: bool = False) -> Any:
    """A list or a number, in the first of these dtypes that is of its kind, or else in the first.

    Only a floating dtype may round them. With `keeps_own`, a list of float32 or float16 arrays stays so.
    """
    import numpy as np

    found = plain_array(numbers, name)
    if found.dtype.kind not in "biuf":
        raise _native.BadCallError(f"{name} is {found.dtype}, and must hold only numbers")
    if keeps_own and found.dtype.name in ("float32", "float16"):
        return found
    kind = {"b": "bool", "f": "float"}.get(found.dtype.kind, "int")
    dtype = next((each for each in dtypes if kind in each), dtypes[0])
    if found.size and kind == "float" and "float" not in dtype:
        raise _native.BadCallError(f"{name} is {dtype}, but holds floating-point numbers")
    if dtype == "bfloat16":
        raise _native.BadCallError(f"{name} is bfloat16, which NumPy lacks; give an array of that dtype, and no list")
    with np.errstate(over="ignore"):
        converted = found.astype(dtype)
    lost = np.isinf(converted) & np.isfinite(found) if "float" in dtype else converted != found
    if lost.any():
        raise _native.BadCallError(f"{name} holds {found[lost].flat[0]}, which {dtype} cannot hold")
    return converted

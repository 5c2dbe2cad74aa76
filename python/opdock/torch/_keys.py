"""Finds a function again from the text that a graph holds: its op, its range of versions, and a number."""

import itertools
import os
import threading
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import opdock
from opdock import _native
from opdock.torch._build import Build, builds

if TYPE_CHECKING:
    from opdock.torch._function import Function

_functions: "WeakValueDictionary[str, Function]" = WeakValueDictionary()
_in_graphs: "dict[str, Function]" = {}
"""Nothing says when a graph has gone. These hold only their present builds."""
_naming = threading.RLock()
# A watching thread may be naming a function, and a child must not inherit that half done.
os.register_at_fork(before=_naming.acquire, after_in_parent=_naming.release, after_in_child=_naming.release)


def new_key(function: "Function", name: str, versions: str) -> str:
    with _naming:
        keys = (f"{name} {versions} #{number}" for number in itertools.count())
        key = next(key for key in keys if key not in _functions and key not in _in_graphs)
        _functions[key] = function
        return key


def build_of(key: str, order: int) -> Build:
    build = builds.get(int(key[1:])) if key.startswith("=") else (_in_graphs.get(key) or _function_of(key))._current[0]
    if build is None:
        raise _native.NotFoundError("the graph is of a backward pass whose version of the op has been unloaded")
    for _ in range(order):
        build = build.differentiable()[0]
    return build


def _function_of(key: str) -> "Function":
    """The graph may come from another process, whose functions had other numbers."""
    name, versions, _ = key.split()
    with _naming:
        alike = [function for other, function in _functions.items() if other.startswith(f"{name} {versions} #")]
    function = _functions.get(key) or (alike[-1] if alike else opdock.torch.op(name, versions))
    return _in_graphs.setdefault(key, function)

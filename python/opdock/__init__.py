"""Operator plugins for machine learning, on NumPy arrays. `opdock.torch` has them for PyTorch.

>>> opdock.ops.huber_loss([1.0, 5.0], [2.0, 0.0], delta=1.5, reduction="mean")
array(3.4375)

The functions here are those of `default_host`.
"""

from opdock import _installation, _native
from opdock._function import Function
from opdock._host import Event, Host
from opdock._model import Model, TrainingWarning
from opdock._native import (
    BadCallError,
    BadDataError,
    BadFileError,
    DeviceError,
    Error,
    LimitError,
    NotFoundError,
    OutOfMemoryError,
    PluginError,
)
from opdock._pipeline import Node, Pipeline, Port
from opdock._span import Span

__all__ = [
    "BadCallError",
    "BadDataError",
    "BadFileError",
    "DeviceError",
    "Error",
    "Event",
    "Function",
    "Host",
    "LimitError",
    "Model",
    "Node",
    "NotFoundError",
    "OutOfMemoryError",
    "Pipeline",
    "PluginError",
    "Port",
    "Span",
    "TrainingWarning",
    "add_plugins",
    "cmake_prefix_path",
    "default_host",
    "describe",
    "load",
    "load_model",
    "op",
    "ops",
    "plugins",
    "reload",
    "subscribe",
    "train",
    "unwatch",
    "watch",
]
__version__ = _native.version

cmake_prefix_path = str(_installation.PREFIX)
"""For CMAKE_PREFIX_PATH, to build a plugin against this package."""

default_host = Host()
add_plugins = default_host.add_plugins
describe = default_host.describe
load = default_host.load
load_model = default_host.load_model
op = default_host.op
ops = default_host.ops
plugins = default_host.plugins
reload = default_host.reload
subscribe = default_host.subscribe
train = default_host.train
unwatch = default_host.unwatch
watch = default_host.watch

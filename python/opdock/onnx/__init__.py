"""Every plugin's ops in ONNX Runtime, and an export from PyTorch that uses them.

>>> opdock.onnx.export(model, (emissions, mask), "tagger.onnx")
>>> session = onnxruntime.InferenceSession("tagger.onnx", opdock.onnx.session_options())
"""

import os
from typing import Any

import opdock
from opdock._installation import HOME, lack_of_adapter

__all__ = ["DOMAIN", "export", "library_path", "session_options"]

DOMAIN = "ai.opdock"
"""The ONNX domain of opdock's nodes. Its version is 1."""


def library_path() -> str:
    """The custom-op library, for `register_custom_ops_library` or ONNX Runtime's C API."""
    library = HOME / "adapters" / "libopdock_onnxruntime.so"
    if not library.exists():
        raise opdock.NotFoundError(lack_of_adapter("ONNX Runtime"))
    return str(library)


def session_options(options: Any = None, host: opdock.Host = opdock.default_host) -> Any:
    """Registers the library in these `onnxruntime.SessionOptions`, or in new ones, with the host's plugins."""
    import onnxruntime

    options = options or onnxruntime.SessionOptions()
    for place in host._places:
        if os.pathsep in place:
            raise opdock.BadCallError(f"{place}: a list of places cannot hold this one, because of its {os.pathsep!r}")
    if host._places:
        options.add_session_config_entry("opdock.plugin_path", os.pathsep.join(host._places))
    options.register_custom_ops_library(library_path())
    return options


def export(*arguments: Any, **named: Any) -> Any:
    """As `torch.onnx.export`, but each of opdock's ops becomes one node, which needs `library_path()` to run."""
    import torch

    from opdock.torch._onnx import with_own_nodes

    with with_own_nodes():
        return torch.onnx.export(*arguments, **named)

"""A missing framework or adapter is a stated skip, unless OPDOCK_REQUIRE_FRAMEWORKS is set, as it is in CI."""

import importlib
import os

import opdock.onnx
import pytest


def require(name):
    if os.environ.get("OPDOCK_REQUIRE_FRAMEWORKS"):
        return importlib.import_module(name)
    if name == "onnxruntime":
        try:
            opdock.onnx.library_path()
        except opdock.NotFoundError as error:
            pytest.skip(str(error), allow_module_level=True)
    return pytest.importorskip(name)

"""A framework that is not installed is a stated skip, unless OPDOCK_REQUIRE_FRAMEWORKS is set, as it is in CI."""

import importlib
import os

import pytest


def require(name):
    return importlib.import_module(name) if os.environ.get("OPDOCK_REQUIRE_FRAMEWORKS") else pytest.importorskip(name)

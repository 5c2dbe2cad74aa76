"""Plugins that pip has installed."""

import json
import os
import shutil
import subprocess
import sys

import opdock
from places import install


def python(packages, *words, **variables):
    environment = os.environ | {"PYTHONPATH": str(packages)} | variables
    return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True, check=True)


def test_python_and_the_program_find_them(installed_by_pip):
    assert "fresh" not in dir(opdock.ops)
    assert python(installed_by_pip, "-c", "import opdock; print(opdock.op('fresh').version)").stdout == "1.0.0\n"
    assert json.loads(python(installed_by_pip, "-m", "opdock", "describe", "fresh", "--json").stdout)["name"] == "fresh"


def test_the_variable_comes_first_and_a_broken_entry_point_is_a_warning(installed_by_pip, tmp_path):
    packages = shutil.copytree(installed_by_pip, tmp_path / "packages")
    install("v1_0_times_2", packages / "opdock_plugin_fresh")
    earlier = install("v1_0_times_7", tmp_path / "earlier")
    asking = ["-c", "import opdock; print(opdock.ops.stretch([1.0]))"]
    assert python(packages, *asking).stdout == "[2.]\n"
    assert python(packages, *asking, OPDOCK_PLUGIN_PATH=str(earlier)).stdout == "[7.]\n"
    shutil.rmtree(packages / "opdock_plugin_fresh")
    assert "which holds no plugin" in python(packages, "-c", "import opdock").stderr

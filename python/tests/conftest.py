import os
import subprocess
from pathlib import Path

import opdock
import pytest

# For the tests of sharding. JAX reads it when it first computes.
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count=4 {os.environ.get('XLA_FLAGS', '')}"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def made_by_opdock_new(tmp_path_factory):
    """The plugin "fresh", built outside the checkout against the installed package."""
    folder = tmp_path_factory.mktemp("fresh")
    for words in (
        [Path(opdock.cmake_prefix_path, "bin/opdock"), "new", "fresh"],
        ["cmake", "-GNinja", "-Sfresh", "-Bout", f"-DCMAKE_PREFIX_PATH={opdock.cmake_prefix_path}"],
        ["cmake", "--build", "out", "--target", "fresh"],
    ):
        subprocess.run(words, cwd=folder, check=True)
    return folder / "out" / "fresh.so"

import os
import subprocess
import sys

import pytest

# For the tests of sharding. JAX reads it when it first computes.
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count=4 {os.environ.get('XLA_FLAGS', '')}"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def installed_by_pip(tmp_path_factory):
    """A folder of packages, in which pip has built and installed the plugin "fresh" against the installed opdock."""
    folder = tmp_path_factory.mktemp("fresh")
    for words in (["opdock", "new", "fresh"], ["pip", "install", "--no-deps", "--target=packages", "./fresh"]):
        subprocess.run([sys.executable, "-m", *words], cwd=folder, check=True)
    return folder / "packages"


@pytest.fixture(scope="session")
def made_by_opdock_new(installed_by_pip):
    return installed_by_pip / "opdock_plugin_fresh/fresh.so"

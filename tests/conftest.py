import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("OPDOCK_BUILD", ROOT / "build"))
PROGRAM = BUILD / "bin" / "opdock"
HARNESS = BUILD / "harness" / "bin" / "opdock"
CONFIGS = ROOT / "configs"
PLUGINS = sorted(folder.name for folder in (ROOT / "plugins").iterdir())

unsanitized = pytest.mark.skipif(
    "OPDOCK_SANITIZERS:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text(),
    reason="needs a build without sanitizers",
)
needs_harness = pytest.mark.skipif(not HARNESS.exists(), reason="this build has no CUDA harness")


def call(*words, status=0, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def opdock(*words, **options):
    return call(PROGRAM, *words, **options)


def stretch_build(name):
    return BUILD / "test_plugins" / f"{name}.so"


def write_json(file, content):
    file.write_text(json.dumps(content))
    return file


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation. It is moved afterwards, to show that it can be."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")

"""These tests run against the installed package. The C++ build supplies their stand-in plugins."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPDOCK_BUILD", ROOT / "build"))


def install(build, folder, name="plugin.so"):
    folder.mkdir(0o755, exist_ok=True)
    return Path(shutil.copy(BUILD / "test_plugins" / f"{build}.so", folder / name))

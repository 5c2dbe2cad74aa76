"""Builds the package's extension module for the Pythons that the kit may meet."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KIT_VERSION = "3.12"


def kit_python(build: Path) -> str:
    """KIT_PYTHON, or python3.12, or else one that micromamba installs."""
    if "KIT_PYTHON" in os.environ:
        return os.environ["KIT_PYTHON"]
    fetched = build / f"python-{KIT_VERSION}"
    for candidate in filter(shutil.which, [f"python{KIT_VERSION}", str(fetched / "bin/python")]):
        asking = [candidate, "-c", "import sys; print(sys.executable)"]
        answer = subprocess.run(asking, capture_output=True, text=True, env=os.environ | {"PYENV_VERSION": KIT_VERSION})
        if answer.returncode == 0:
            return answer.stdout.strip()
    if not shutil.which("micromamba"):
        sys.exit(f"The kit needs Python {KIT_VERSION} with its headers. Install it, or name it in KIT_PYTHON.")
    subprocess.check_call(["micromamba", "create", "-qy", "-p", fetched, "-c", "conda-forge", f"python={KIT_VERSION}"])
    return str(fetched / "bin/python")


def build_modules(build: Path, architectures: str) -> list[Path]:
    """For the kit's Python, and for this one, so that the kit can be rehearsed where it is made."""
    nanobind = subprocess.check_output([sys.executable, "-m", "nanobind", "--cmake_dir"], text=True).strip()
    folder = build / "modules"
    for python in (kit_python(build), sys.executable):
        options = {"SKBUILD": "ON", "OPDOCK_TESTS": "OFF", "OPDOCK_CUDA_ARCHITECTURES": architectures}
        options |= {"Python_EXECUTABLE": python, "nanobind_DIR": nanobind}
        # One folder serves both, so that the host is compiled once. So it must forget the other's Python.
        configure = ["cmake", "-S", str(ROOT), "-B", str(folder), "-GNinja", "-UPython*", "-U_Python*", "-UNB_*"]
        subprocess.check_call(configure + [f"-D{name}={value}" for name, value in options.items()])
        subprocess.check_call(["cmake", "--build", folder, "--target", "_native"])
    return list(folder.glob("python/_native.*.so"))

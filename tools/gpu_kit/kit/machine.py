"""Where the kit's parts lie, and what they run on."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

KIT = Path(__file__).resolve().parent.parent
LEAST_CORES_TO_SHARE = 8


def shared_folder(variable: str, name: str) -> Path:
    """The folder that the variable names, or else the copy that the kit was packed with."""
    return Path(os.environ.get(variable, KIT / name)).resolve()


def cuda_tool(name: str) -> str | None:
    elsewhere = ["/usr/local/cuda/bin", *map(str, Path("/opt/nvidia/nsight-compute").glob("*"))]
    return shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), *elsewhere]))


@dataclass(frozen=True)
class Machine:
    rehearsal: bool

    @property
    def home(self) -> Path:
        """The programs and plugins whose device "cuda" is under test."""
        return KIT / "harness" if self.rehearsal else KIT

    def environment(self) -> dict[str, str]:
        def first(variable: str, *folders: Path) -> str:
            return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))

        settings = {
            "LD_LIBRARY_PATH": first("LD_LIBRARY_PATH", KIT / "lib"),
            "PYTHONPATH": first("PYTHONPATH", KIT, KIT / "python", KIT / "bench"),
            "PYTHONUNBUFFERED": "1",
            "OPDOCK_BUILD": str(KIT),
            "OPDOCK_DATA": str(shared_folder("OPDOCK_DATA", "data")),
            "OPDOCK_CONFORMANCE": str(shared_folder("OPDOCK_CONFORMANCE", "conformance")),
            "OPDOCK_PLUGIN_PATH": "",
            "OPDOCK_REQUIRE_GPU": "1",
        }
        if not self.rehearsal:
            os.environ.pop("OPDOCK_HARNESS_GPU", None)  # The tests would shrink their sizes.
            return settings
        return settings | {
            "OPDOCK_HARNESS_GPU": os.environ.get("OPDOCK_HARNESS_GPU", "h100"),
            "OPDOCK_ISA": "baseline",
            # LeakSanitizer needs ptrace and /proc, which a bare root or a sandbox may not give it.
            "ASAN_OPTIONS": "allocator_may_return_null=1:detect_leaks=0",
        }

    def shares_its_gpu(self) -> bool:
        """Whether several processes may use it at once, and have the cores to."""
        query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
        if self.rehearsal or len(os.sched_getaffinity(0)) < LEAST_CORES_TO_SHARE or not shutil.which(query[0]):
            return False
        return set(subprocess.run(query, capture_output=True, text=True).stdout.split()) == {"Default"}

    def describe(self) -> str:
        built = (KIT / "built.txt").read_text().strip()
        software = f"The kit is from {built}. Python is {platform.python_version()}, at {sys.executable}."
        if self.rehearsal:
            return f"**This is a rehearsal on the CPU harness, which is no GPU. Its times mean nothing.** {software}"
        query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version,compute_mode", "--format=csv,noheader"]
        try:
            gpus = subprocess.check_output(query, text=True, timeout=15).strip().replace("\n", "; ")
        except (OSError, subprocess.SubprocessError) as error:
            return f"nvidia-smi names no GPU: {error}. {software}"
        return f"The GPUs, with their capability, driver and compute mode, are: {gpus}. {software}"

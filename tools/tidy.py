"""Runs clang-tidy on each source of the given builds, once, however many times they compile it."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Earlier versions also search every system header, which takes four times as long.
CLANG_TIDY = "clang-tidy-22"


def commands_to_check(builds: list[Path]) -> list[dict[str, str]]:
    """CPU kernels are checked as AVX2. CUDA sources are checked as the harness compiles them, which is as C++."""
    chosen: dict[str, dict[str, str]] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            file = entry["file"]
            if not file.startswith(str(ROOT)) or "site-packages" in file or file.endswith(".cu"):
                continue
            if file.endswith("_ptxas.cpp"):  # A generated table of the compiler's own names.
                continue
            name = file.removeprefix(f"{build.resolve()}/")  # Each build generates the same unity sources.
            if name not in chosen or "BACKEND_AVX2" in entry["command"]:
                chosen[name] = entry
    return list(chosen.values())


def main(builds: list[Path]) -> int:
    commands = commands_to_check(builds)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(commands))

        def passes(entry: dict[str, str]) -> bool:
            options = [
                "--quiet",
                f"-p={folder}",
                f"--config-file={ROOT / '.clang-tidy'}",
                f"--header-filter=^{ROOT}/[^.]",
            ]
            done = subprocess.run([CLANG_TIDY, *options, entry["file"]], capture_output=True, text=True, check=False)
            if done.returncode:
                print(done.stdout or done.stderr, flush=True)
            return done.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            failed = list(pool.map(passes, commands)).count(False)
    print(f"clang-tidy: {len(commands) - failed} files passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main([Path(word) for word in sys.argv[1:]]))

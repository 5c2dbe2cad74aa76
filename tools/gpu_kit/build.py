"""Builds the GPU kit from a configured build, and packs it. docs/gpu.md describes the kit."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from python_modules import ROOT, build_modules

HERE = Path(__file__).resolve().parent
LARGEST_ARCHIVE = 35 << 20
EVERY_SYSTEM_HAS = ("libc.", "libm.", "libdl.", "librt.", "libpthread.", "libgcc_s.", "libstdc++.")


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
    else:
        shutil.copy(source, target)


def copy_binary(source: Path, kit: Path, name: str) -> None:
    """Stripped, and with the libraries that it needs."""
    copy(source, kit / name)
    subprocess.check_call(["strip", "--strip-unneeded", kit / name])
    for library, path in re.findall(r"(\S+) => (/.*) \(", subprocess.check_output(["ldd", source], text=True)):
        if not library.startswith(EVERY_SYSTEM_HAS) and not (kit / "lib" / library).exists():
            copy_binary(Path(path), kit, f"lib/{library}")


def cached(build: Path, name: str) -> str:
    found = re.search(f"^{name}:\\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


def plugins_with_cuda(build: Path) -> list[str]:
    names = (folder.name for folder in (ROOT / "plugins").iterdir())
    return [name for name in names if list((build / "plugins" / name).glob(f"{name}_harness_kernels_*"))]


def binaries(build: Path) -> dict[str, Path]:
    """By their names in the kit. It has a build's layout, twice: for a GPU, and in harness/ for a rehearsal."""
    files = {}
    for home, suffix, tests in (("", "test", "tests"), ("harness/", "harness_test", "harness/bin")):
        files[f"{home}bin/opdock"] = build / home / "bin/opdock-resident"
        same = ["libexec/opdock-helper", "bench/crf_shapes"]
        same += ["test_plugins/times_2.so", "test_plugins/times_3.so"]
        same += [f"plugins/{plugin}.so" for plugin in plugins_with_cuda(build)]
        files[f"{home}bin/plugin_tests"] = build / "tools/gpu_kit" / f"{home.replace('/', '_')}plugin_tests"
        files |= {home + name: build / home / name for name in same}
        files |= {
            f"{home}bin/{name}_test": build / tests / f"{name}_{suffix}" for name in ("c_api", "pipeline", "swap")
        }
    files |= {f"adapters/{file.name}": file for file in build.glob("adapters/*.so")}
    stand_ins = ["accumulating", "v1_0_times_2", "v1_0_times_7", "v1_1_times_3", "depends_on_threads", "sdk"]
    # The PyTorch tests call every op, also those that have no CUDA kernels.
    files |= {
        f"plugins/{folder.name}.so": build / f"plugins/{folder.name}.so" for folder in (ROOT / "plugins").iterdir()
    }
    return files | {f"test_plugins/{name}.so": build / f"test_plugins/{name}.so" for name in stand_ins}


def add_python(build: Path, kit: Path) -> None:
    for module in build_modules(build, cached(build, "OPDOCK_CUDA_ARCHITECTURES")):
        copy_binary(module, kit, f"python/opdock/{module.name}")
    (kit / "python/opdock/lib/opdock").mkdir(parents=True)
    for link, target in (
        ("bin", "bin"),
        *((f"lib/opdock/{name}", name) for name in ("adapters", "libexec", "plugins")),
    ):
        place = kit / "python/opdock" / link
        place.symlink_to(os.path.relpath(kit / target, place.parent))
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.check_call([*install, "--target", kit / "python", "--requirement", HERE / "requirements.txt"])


def add_shared_files(kit: Path) -> None:
    scores = "conll2000/scores.safetensors"
    for variable, part, target in (
        ("OPDOCK_DATA", scores, f"data/{scores}"),
        ("OPDOCK_CONFORMANCE", "", "conformance"),
    ):
        if variable not in os.environ:
            print(f"{variable} is not set, so the kit skips the steps that need it, unless it is set where they run.")
        elif (source := Path(os.environ[variable], part)).exists():
            copy(source, kit / target)
        else:
            sys.exit(f"{variable} is set, but there is no {source}")


def gather(build: Path, kit: Path) -> None:
    for name, file in binaries(build).items():
        copy_binary(file, kit, name)
    for folder in ("bin", "harness/bin"):
        for plugin in [*plugins_with_cuda(build), "sdk"]:
            (kit / folder / f"{plugin}_test").symlink_to("plugin_tests")
    sources = [ROOT / "python/opdock", ROOT / "python/tests", ROOT / "configs/inputs", ROOT / "LICENSE"]
    for source in [*sources, *ROOT.glob("configs/*.json"), *ROOT.glob("bench/*.py")]:
        copy(source, kit / source.relative_to(ROOT))
    for name in ("run", "kit"):
        copy(HERE / name, kit / name)
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True).stdout
    architectures = cached(build, "OPDOCK_CUDA_ARCHITECTURES")
    (kit / "built.txt").write_text(
        f"commit {commit.strip() or 'unknown'}, with the CUDA architectures {architectures}\n"
    )


def pack(kit: Path) -> None:
    def as_anyones(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mode = (member.mode | 0o200) & 0o755  # The host refuses a plugin that every user can write to.
        return member

    packed = kit.with_suffix(".tar.xz")
    with tarfile.open(packed, "w:xz", preset=3) as archive:
        archive.add(kit, kit.name, filter=as_anyones)
    print(f"{packed} has {packed.stat().st_size / 2**20:.1f} MiB")
    if packed.stat().st_size > LARGEST_ARCHIVE:
        sys.exit(f"That is above the limit of {LARGEST_ARCHIVE >> 20} MiB.")


def main(build: Path, kit: Path, with_python: bool) -> None:
    if kit.exists() and not (kit / "built.txt").exists() and any(kit.iterdir()):
        sys.exit(f"{kit} holds something other than a kit, so it is left as it is.")
    if not cached(build, "CMAKE_CUDA_COMPILER"):
        print("This build has no nvcc, so the kit can only be rehearsed.")
    subprocess.check_call(["cmake", "--build", build, "--target", "gpu_kit_programs"])
    shutil.rmtree(kit, ignore_errors=True)
    kit.mkdir(parents=True)
    (kit / "built.txt").touch()
    add_shared_files(kit)
    gather(build, kit)
    if with_python:
        add_python(build, kit)
    pack(kit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("kit", type=Path)
    parser.add_argument("--without-python", action="store_true", help="leave out the package, and what pip would fetch")
    given = parser.parse_args()
    main(given.build.resolve(), given.kit.resolve(), not given.without_python)

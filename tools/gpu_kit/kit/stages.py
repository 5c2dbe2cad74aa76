"""What the kit runs. New CUDA work gets a step here, unless a config or a plugin's tests already reach it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

from kit.machine import KIT, Machine, shared_folder
from kit.steps import Step

# These are the slowest on the harness, and the project's own tests run them there.
SLOW_TESTS = "CrfProperty.*:*Long*:*AllKernels*:*EveryTileSize*:*TheMostTags*:*Thousands*"
PARTS = 5  # Of the conformance suite, and of the CRF's tests.
GPU_TESTS = [
    "test_crf.py",
    "test_crf_arguments.py",
    "test_custom_ops.py",
    "test_distribution.py",
    "test_drop_ins.py",
    "test_module_state.py",
    "test_transforms.py",
]


@dataclass(frozen=True)
class Stage:
    title: str
    share: float
    steps: Callable[[Machine], list[Step]]
    may_share: bool = False
    """Whether its steps may run side by side. Most of a test's time goes to the CPU."""


def module(name: str, *words: str | Path) -> list[str | Path]:
    return [sys.executable, "-m", f"kit.{name}", *words]


def why_no_modules(*names: str) -> str:
    missing = [name for name in names if not find_spec(name)]
    return f"this Python has no {' or '.join(missing)}" if missing else ""


def why_no_package(*frameworks: str) -> str:
    built = any((KIT / f"python/opdock/_native{suffix}").exists() for suffix in EXTENSION_SUFFIXES)
    return why_no_modules(*frameworks) or ("" if built else "the kit has no opdock module for this version of Python")


def why_no_file(variable: str, folder: str, name: str) -> str:
    found = (shared_folder(variable, folder) / name).exists()
    return "" if found else f"there is no {name}; set {variable} to its folder, here or for make gpu-kit"


def agreement(machine: Machine) -> list[Step]:
    no_scores = why_no_file("OPDOCK_DATA", "data", "conll2000/scores.safetensors")
    return [
        Step("configs", module("agreement", machine.home, "configs")),
        Step("CoNLL-2000", module("agreement", machine.home, "conll2000"), 4, why_skipped=no_scores),
    ]


def tests(machine: Machine) -> list[Step]:
    no_suite = why_no_file("OPDOCK_CONFORMANCE", "conformance", "run.py")
    parts = 1 if machine.rehearsal else PARTS
    groups = ["pointwise", "refusals"] if machine.rehearsal else []
    steps = [
        Step(
            f"conformance {part + 1}", module("conformance", machine.home, f"{part}/{parts}", *groups), 3, {}, no_suite
        )
        for part in range(parts)
    ]
    for test in sorted((machine.home / "bin").glob("*_test")):
        for plugin in machine.home.glob(f"*plugins/{test.name.removesuffix('_test')}.so"):
            command = [str(test), f"--gtest_filter=-{SLOW_TESTS}"] if machine.rehearsal else [str(test)]
            settings = {"OPDOCK_TEST_PLUGIN": str(plugin)}
            if plugin.stem != "linear_chain_crf":
                steps.append(Step(plugin.stem, command, 1, settings))
                continue
            for part in range(parts):
                shard = {"GTEST_TOTAL_SHARDS": str(parts), "GTEST_SHARD_INDEX": str(part)}
                steps.append(Step(f"{plugin.stem} {part + 1}", command, 3, settings | shard))
    steps.append(Step("C API", [machine.home / "bin/c_api_test", "--gtest_filter=*Stream*"]))
    return [*steps, Step("pipelines", [machine.home / "bin/pipeline_test", "--gtest_filter=Pipeline.*"])]


def benchmarks(machine: Machine) -> list[Step]:
    def part(name: str, share: float, why_skipped: str = "") -> Step:
        command: list[str | Path] = [sys.executable, KIT / "bench/run.py", machine.home / "bin/opdock"]
        command += ["--device=cuda", f"--parts={name}", "--runs=1", "--output=.", "--no-charts"]
        why_skipped = why_no_modules("jax", "torch") or why_skipped
        return Step(f"bench {name}", command + ["--rehearse"] * machine.rehearsal, share, why_skipped=why_skipped)

    return [
        part("losses", 10),
        part("overheads", 3, why_no_package("torch")),
        part("distribution", 3),
        part("crf", 20),
        part("cliffs", 2),
    ]


def scrutiny(machine: Machine) -> list[Step]:
    mode = ["--rehearse"] * machine.rehearsal
    folder = KIT / "python/tests"
    # PyTorch cannot use the harness, so a rehearsal takes those of the CPU's tests that need no C++ compiler,
    # and no plugin from examples/.
    on_cpu = "not compile and not opdock_new and not any_other_plugin"
    chosen = on_cpu if machine.rehearsal else "cuda or on_a_gpu or side_stream"

    def pytest(title: str, share: float, files: list[str], chosen: str, *frameworks: str) -> Step:
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--rootdir={folder}", "-k", chosen]
        command += [f"--confcutdir={folder}", *(str(folder / name) for name in files)]
        settings = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPDOCK_REQUIRE_GPU": "" if machine.rehearsal else "1"}
        return Step(title, [*command], share, settings, why_no_package(*frameworks))

    return [
        *(
            Step(f"compute-sanitizer {tool}", module("tools", machine.home, tool, *mode), 2)
            for tool in (["memcheck"] if machine.rehearsal else ["memcheck", "racecheck", "synccheck"])
        ),
        pytest("PyTorch", 5, GPU_TESTS, chosen, "torch"),
        pytest("JAX", 2, ["test_jax.py"], "no_x64 or decoding or half or scan or hessian", "jax"),
        pytest("ONNX Runtime", 1, ["test_onnx_runtime.py"], "ExecutionProvider", "onnx", "onnxruntime"),
        # Each swap starts a helper, and so a context. Steps run one at a time, so it has the GPU to itself.
        Step("swaps", [machine.home / "bin/swap_test", "--gtest_filter=*cuda"], 4, {"OPDOCK_SWAPS": "6"}),
        Step("profiles", module("tools", machine.home, "profile", *mode), 4),
    ]


STAGES = {
    1: Stage("agreement with the CPU", 25, agreement),
    2: Stage("the conformance suite and the plugins' tests", 115, tests, may_share=True),
    3: Stage("benchmarks", 245, benchmarks),
    4: Stage("compute-sanitizer, the frameworks, swaps and profiles", 125, scrutiny),
}

import json
import os
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, ROOT, call, needs_harness

pytestmark = needs_harness


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    """Unpacked, at another path."""
    folder = tmp_path_factory.mktemp("kit")
    call(sys.executable, ROOT / "tools/gpu_kit/build.py", BUILD, folder / "made/gpu-kit", "--without-python")
    call(sys.executable, "-m", "tarfile", "--extract", folder / "made/gpu-kit.tar.xz", folder)
    return folder / "gpu-kit"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/gpu_kit")


def results_in(output):
    assert sorted(file.name for file in output.iterdir()) == ["results.tar.gz", "summary.md"]
    with tarfile.open(output / "results.tar.gz") as archive:
        return {each["name"]: each for each in json.load(archive.extractfile("results/results.json"))}


@pytest.mark.parametrize("profile", ["t4", "a100", "h100"])
def test_the_first_stage_agrees_with_the_cpu_on_each_profile(kit, tmp_path, monkeypatch, profile):
    monkeypatch.setenv("OPDOCK_HARNESS_GPU", profile)
    call(sys.executable, kit / "run", "--rehearse", "--stages", 1, "--output", "out", cwd=tmp_path)
    results = results_in(tmp_path / "out")
    assert "is no GPU" in (tmp_path / "out/summary.md").read_text()
    assert results["configs"]["verdict"] == "passed"
    assert results["CoNLL-2000"]["verdict"] == ("passed" if "OPDOCK_DATA" in os.environ else "skipped")


def test_the_last_stage_needs_nothing_from_the_checkout(kit, tmp_path):
    call(sys.executable, kit / "run", "--rehearse", "--stages", 4, "--output", tmp_path)
    verdicts = {name: result["verdict"] for name, result in results_in(tmp_path).items()}
    assert verdicts == {
        "JAX": "skipped",
        "ONNX Runtime": "skipped",
        "compute-sanitizer memcheck": "passed",
        "PyTorch": "skipped",
        "swaps": "passed",
        "profiles": "passed",
    }
    assert str(BUILD / "test_plugins").encode() not in (kit / "bin/swap_test").read_bytes()


def test_each_plugins_tests_run_under_its_own_name(kit):
    for plugin, suite in (("plugins/huber_loss", "HuberLoss."), ("test_plugins/sdk", "RowOp.")):
        settings = os.environ | {"OPDOCK_TEST_PLUGIN": str(kit / f"{plugin}.so"), "LD_LIBRARY_PATH": str(kit / "lib")}
        printed = call(kit / f"bin/{Path(plugin).name}_test", "--gtest_filter=-*ManyRows*", env=settings).stdout
        assert f"OK ] {suite}" in printed and "] CrossEntropy" not in printed and "] RowOp.ManyRows" not in printed


def test_without_a_gpu_nothing_passes(kit, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OPDOCK_CONFORMANCE", str(tmp_path / "none"))
    call(sys.executable, kit / "run", "--stages", "1,2", "--seconds", 12, "--output", tmp_path, status=1)
    results = results_in(tmp_path)
    assert {"configs", "huber_loss", "pipelines"} <= results.keys()
    assert "passed" not in {result["verdict"] for result in results.values()}


def test_a_step_that_hangs_crashes_or_is_missing_does_not_stop_the_next(tmp_path):
    from kit.steps import Step, run_stage

    steps = [
        Step("hangs", ["sh", "-c", "echo begun; sleep 60 & echo $! > child; wait"]),
        Step("crashes", ["sh", "-c", "kill -SEGV $$"]),
        Step("is missing", [tmp_path / "none"]),
        Step("skips", ["sh", "-c", "echo no tool; exit 77"]),
        Step("passes", ["echo", "fine"]),
    ]
    results = list(run_stage(1, steps, time.monotonic() + 3, tmp_path))
    assert [each.verdict for each in results] == ["TIMED OUT", "FAILED", "FAILED", "skipped", "passed"]
    assert [results[at].remark for at in (0, 3, 4)] == ["begun", "no tool", "fine"]
    assert "Segmentation fault" in results[1].remark
    child = Path("/proc", (tmp_path / "1-hangs/child").read_text().strip(), "cmdline")
    assert not child.exists() or not child.read_text()


def test_steps_side_by_side_each_have_the_whole_time(tmp_path):
    from kit.steps import Step, run_stage

    steps = [
        Step("waits", ["sh", "-c", "until test -e ../2-signals/sign; do sleep 0.05; done"]),
        Step("signals", ["touch", "sign"]),
        Step("lacks files", [], why_skipped="none"),
    ]
    results = run_stage(2, steps, time.monotonic() + 20, tmp_path, side_by_side=True)
    assert [each.verdict for each in results] == ["passed", "passed", "skipped"]


@pytest.mark.parametrize(
    ("tool", "script", "status", "remark"),
    [
        ("memcheck", "echo '========= ERROR SUMMARY: 0 errors'", 0, "memcheck found nothing"),
        ("racecheck", "echo '========= Error: Race reported'; exit 99", 1, "racecheck found an error"),
        ("memcheck", "echo '========= Error: Device not supported.'; exit 99", 77, "here: Device not supported"),
        ("memcheck", "echo '= Invalid __global__ read'; echo '= Error: Unable to go on'; exit 99", 1, "found an error"),
        ("profile", "echo gpu__time_duration.sum 3", 0, "has profiles of ner"),
        ("profile", "echo '==ERROR== Failed to initialize the profiler'; exit 9", 77, "Failed to initialize"),
    ],
)
def test_a_tool_that_cannot_work_is_a_skip_with_its_reason(kit, tmp_path, tool, script, status, remark):
    stand_in = tmp_path / ("ncu" if tool == "profile" else "compute-sanitizer")
    stand_in.write_text(f"#!/bin/sh\n{script}\n")
    stand_in.chmod(0o755)
    environment = os.environ | {"PATH": str(tmp_path), "PYTHONPATH": f"{kit}{os.pathsep}{kit / 'bench'}"}
    done = call(sys.executable, "-m", "kit.tools", kit, tool, status=status, env=environment, cwd=tmp_path)
    assert remark in done.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("got", "want", "share"),
    [([1.0, 3.5], [1.0, 3.0], 0.125), ([np.nan], [1.0], np.inf), ([1.0], [np.inf], np.inf), ([1], [2], np.inf)],
)
def test_a_wrong_result_is_a_difference(got, want, share):
    from kit.agreement import difference

    with np.errstate(invalid="ignore"):
        assert difference("Out", np.array(got), np.array(want)) == share

"""The program and the build on machines that are not this one: the harness plays their GPUs and drivers."""

import json
import os
import re
import shutil

import pytest
from conftest import BUILD, CONFIGS, HARNESS, ROOT, call, needs_harness, unsanitized, write_json
from serving import Server

HUBER = [CONFIGS / "huber_loss.json", "--inputs", CONFIGS / "inputs/huber_loss.json"]
TIMES = {
    "format": 1,
    "inputs": {"x": {"dtype": "float32", "shape": [1]}},
    "nodes": [{"op": "times", "inputs": {"X": "x"}, "outputs": {"Out": "y"}}],
    "outputs": ["y"],
}


def on_harness(*words, status=0, **settings):
    variables = {f"OPDOCK_HARNESS_{name.upper()}": str(value) for name, value in settings.items()}
    return call(HARNESS, *words, status=status, env=os.environ | variables)


@needs_harness
@pytest.mark.parametrize(
    ("device", "settings", "cause"),
    [
        ("cuda", {"driver": 0}, "there is no NVIDIA driver"),
        ("cuda", {"driver": 12040}, "the NVIDIA driver supports CUDA 12.4, but this was built with CUDA 13.0"),
        ("cuda", {"gpu": "v100"}, "no code for this GPU, which is sm_70"),
        ("cuda:2", {}, "the device cuda:2 cannot be used: it is busy"),
        ("cuda:3", {}, "this machine has 3 GPUs"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_explained(device, settings, cause):
    assert cause in on_harness("run", *HUBER, "--device", device, status=1, **settings).stderr


@needs_harness
def test_a_plugin_is_tried_on_a_gpu_in_exclusive_mode_by_the_host_itself(tmp_path):
    pipeline, inputs = write_json(tmp_path / "p.json", TIMES), write_json(tmp_path / "x.json", {"x": [4]})
    plugin = BUILD / "harness/test_plugins/times_3.so"

    def launches(**settings):
        words = [pipeline, "--inputs", inputs, "--plugins", plugin, "--device", "cuda"]
        assert on_harness("run", *words, report=tmp_path / "report", **settings).stdout.split()[-1] == "12"
        return json.loads((tmp_path / "report").read_text())["launches"]

    assert launches(lock=tmp_path / "lock") > launches() == 1


@needs_harness
def test_compiling_ptx_may_outlast_the_time_limit():
    plugin = BUILD / "harness/test_plugins/times_3.so"
    done = call(HARNESS, "check", plugin, "--timeout", 2, env=os.environ | {"OPDOCK_HARNESS_GPU": "future"})
    assert re.search(r"passed +times: examples", done.stdout), done.stdout


@needs_harness
def test_the_server_replays_a_graph_for_requests_of_one_shape(tmp_path, monkeypatch):
    monkeypatch.setenv("OPDOCK_HARNESS_REPORT", str(tmp_path / "report"))
    with Server(tmp_path, [CONFIGS / "huber_loss.json", "--device", "cuda"], HARNESS) as server:
        for value in (1, 0.5, -1, 0.25, 0):
            data = {"prediction": value, "target": 0}
            inputs = [{"name": name, "datatype": "FP32", "shape": [1, 1], "data": [data[name]]} for name in data]
            status, answer = server.ask("/v2/models/huber_loss/infer", {"inputs": inputs})
            assert (status, answer["outputs"][0]["data"]) == (200, [value**2 / 2])
    assert json.loads((tmp_path / "report").read_text())["graph_launches"] == 4


def configure(folder, gpus, *options):
    """With an nvidia-smi that lists these. Returns the architectures, and CMake's warnings."""
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho {gpus} | tr ' ' '\\n'\n")
    (folder / "nvidia-smi").chmod(0o755)
    (folder / "script.cmake").write_text(
        f"""cmake_minimum_required(VERSION 3.22)
        set(CMAKE_CUDA_COMPILER_LOADED ON)
        include("{ROOT}/plugin_api/cmake/OpdockCuda.cmake")
        opdock_enable_cuda()
        if(OPDOCK_HAS_CUDA)
          _opdock_cuda_architectures(chosen)
        endif()
        message(STATUS "chosen: ${{chosen}}")"""
    )
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    done = call("cmake", *options, "-P", folder / "script.cmake", env=os.environ | {"PATH": path})
    return done.stdout.split("chosen:")[-1].strip(), " ".join(done.stderr.split())


@unsanitized
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    ("gpus", "choice", "architectures", "warning"),
    [
        ("", "auto", "80-real;90", ""),
        ("7.5 8.9 7.5", "auto", "75-real;80-real;89-real;90", ""),
        ("99.0", "auto", "80-real;90", ""),
        ("6.1", "auto", "80-real;90", "sm_61 is too old"),
        ("7.5", "86", "86", ""),
    ],
)
def test_a_build_covers_the_gpus_present(tmp_path, gpus, choice, architectures, warning):
    chosen, warnings = configure(tmp_path, gpus, f"-DOPDOCK_CUDA_ARCHITECTURES={choice}")
    assert chosen == architectures
    assert warning in warnings if warning else not warnings


@unsanitized
def test_a_package_covers_turing_to_blackwell(tmp_path):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text("#!/bin/sh\necho compute_75 compute_80 compute_86 compute_90 compute_100 compute_120\n")
    nvcc.chmod(0o755)
    options = [f"-DCMAKE_CUDA_COMPILER={nvcc}", "-DOPDOCK_CUDA_ARCHITECTURES=packaged"]
    assert configure(tmp_path, "", *options) == ("75-real;80-real;90-real;100-real;120", "")


@unsanitized
@pytest.mark.parametrize(("gpus", "option", "warns"), [("9.0", "ON", True), ("9.0", "OFF", False), ("", "ON", False)])
def test_a_gpu_without_nvcc_is_a_warning(tmp_path, gpus, option, warns):
    _, warnings = configure(tmp_path, gpus, "-DOPDOCK_NVCC=/bin/false", f"-DOPDOCK_CUDA={option}")
    assert ("this machine has a GPU, but no nvcc" in warnings) == warns


@pytest.mark.skipif("CMAKE_CUDA_COMPILER:" in (BUILD / "CMakeCache.txt").read_text(), reason="this build has CUDA")
def test_a_build_without_cuda_says_how_to_get_it():
    assert "found no nvcc" in call(BUILD / "bin/opdock", "run", *HUBER, "--device", "cuda", status=1).stderr

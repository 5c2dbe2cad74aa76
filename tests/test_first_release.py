"""The first release's plugins, programs and configs, from its commit, against this code."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import ROOT, call, opdock, unsanitized
from installing import application, build

FIRST_RELEASE = "863977a"
QUICKLY = ["-GNinja", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache", "-DOPDOCK_CUDA=OFF", "-DOPDOCK_BASELINE_ONLY=ON"]
PLUGINS = ["plugins/huber_loss", "examples/unit_rows"]
if "OPDOCK_REBUILDS" in os.environ:
    PLUGINS += [f"plugins/{name}" for name in ("label_smooth", "layers", "linear_chain_crf", "log_loss", "rank_loss")]
ITS_OWN_SDK = """set(OPDOCK_HOME ${CMAKE_BINARY_DIR})
include(%s/plugin_api/cmake/OpdockPlugin.cmake)
add_subdirectory(%s/plugin_api plugin_api)"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this checkout lacks the first release's commit")
    subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=folder, check=True)
    return folder


@unsanitized
@pytest.mark.parametrize("sdk", ["its own", "this"])
def test_its_plugins_build_load_and_pass_their_examples(sdk, released, prefix, tmp_path):
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(released C CXX)", "find_package(Eigen3 NO_MODULE)"]
    lines += ["find_package(opdock 1 REQUIRED)" if sdk == "this" else ITS_OWN_SDK % (released, released)]
    lines += ["set(OPDOCK_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/built)"]
    lines += [f"add_subdirectory({released}/{folder} {folder})" for folder in PLUGINS]
    lines += [f"opdock_add_plugin(relu SOURCES {released}/examples/c_plugin/relu.c)"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    build(tmp_path, tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}", *QUICKLY)

    built = sorted((tmp_path / "out/built").glob("*.so"))
    assert len(built) == len(PLUGINS) + 1
    for plugin in built:
        verdicts = subprocess.run([prefix / "bin/opdock", "check", plugin], capture_output=True, text=True).stdout
        assert {line.split()[0] for line in verdicts.splitlines() if ": examples" in line} == {"passed"}
        if (successor := prefix / "lib/opdock/plugins" / plugin.name).exists() and sdk == "its own":
            call(prefix / "bin/opdock", "check", successor, "--against", plugin, "--timeout=60")
    listed = json.loads(opdock("list", "--json", "--plugins", tmp_path / "out/built").stdout)
    assert {str(each) for each in built} <= {each["file"] for each in listed["plugins"]}


@unsanitized
def test_its_programs_build_and_run(released, prefix, tmp_path):
    source = (released / "examples/embed.cpp").read_text()
    build(application(tmp_path / "app", source=source), tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert call(tmp_path / "out/app", released / "configs/huber_loss.json").stdout == "loss 3.4375\n"
    host = shutil.copy(released / "examples/c_host/call_huber.c", tmp_path)
    call("cc", f"-I{released}/plugin_api/include", host, "-ldl", "-o", tmp_path / "host")
    assert call(tmp_path / "host", prefix / "lib/opdock/plugins/huber_loss.so").stdout == "0.125 0.5 3.5\n"


def test_its_configs_run_and_train(released, tmp_path):
    pipelines, samples = list(released.glob("configs/*.json")), list(released.glob("configs/train/data/*"))
    assert (len(pipelines), len(samples)) == (12, 8)
    for config in pipelines:
        opdock("run", config, "--inputs", config.parent / "inputs" / config.name)
    for data in samples:
        opdock("train", data.parents[1] / f"{data.stem}.json", f"--data=train={data}", "--output", tmp_path / "model")
        opdock("predict", tmp_path / "model", data)

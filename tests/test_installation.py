"""What someone does who has never seen the repository."""

import os
import re
import shutil
import sys

import pytest
from conftest import BUILD, PLUGINS, ROOT, call, opdock, unsanitized
from installing import application, build
from serving import Server

pytestmark = unsanitized
CACHED = ["-GNinja", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
# The manual's commands build with everything.
QUICKLY = ["-DOPDOCK_CUDA=OFF", "-DOPDOCK_BASELINE_ONLY=ON"]
rebuilds = pytest.mark.skipif(
    "OPDOCK_REBUILDS" not in os.environ, reason="takes minutes; set OPDOCK_REBUILDS to run it"
)


def assert_runs_the_crf(prefix):
    configs = prefix / "share" / "opdock" / "configs"
    inputs = configs / "inputs" / "linear_chain_crf.json"
    assert "Transition@GRAD" in call(prefix / "bin" / "opdock", "run", configs / inputs.name, "--inputs", inputs).stdout
    assert str(BUILD) not in call(prefix / "bin" / "opdock", "list").stdout


def test_a_new_plugin_builds_passes_and_loads_into_a_running_server(prefix, tmp_path):
    program = prefix / "bin" / "opdock"
    call(program, "new", "soft_l1", cwd=tmp_path)
    own_source = "".join((tmp_path / "soft_l1" / name).read_text() for name in ("plugin.cpp", "kernels.cpp"))
    assert own_source.count("\n") <= 80
    build(tmp_path / "soft_l1", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}", *QUICKLY)
    plugin = tmp_path / "out" / "soft_l1.so"
    assert "passed   soft_l1: gradients" in call(program, "check", plugin).stdout
    call("ctest", "--test-dir", tmp_path / "out", "--no-tests=error")
    call(program, "run", "soft_l1/pipeline.json", "--inputs", "soft_l1/inputs.json", "--plugins", plugin, cwd=tmp_path)

    (tmp_path / "plugins").mkdir(0o755)
    pipeline = shutil.copy(prefix / "share/opdock/configs/huber_loss.json", tmp_path)
    with Server(tmp_path, [pipeline, "--plugins", tmp_path / "plugins"], program) as server:
        shutil.copy(plugin, tmp_path / "plugins")
        assert "loaded" in server.logged("soft_l1 1.0.0")
        shutil.copy(tmp_path / "soft_l1" / "pipeline.json", pipeline)
        server.logged("swapped")
        assert server.ask("/v2/models/huber_loss")[1]["parameters"] == {"version:soft_l1": "1.0.0"}


def test_new_warns_of_a_name_that_is_taken(tmp_path):
    assert "linear_chain_crf.so has the name crf_decoding too" in opdock("new", "crf_decoding", cwd=tmp_path).stderr
    assert opdock("new", "fresh", cwd=tmp_path).stderr == ""


def test_new_refuses_to_overwrite_and_bad_names(tmp_path):
    (tmp_path / "taken").mkdir()
    assert "already exists" in opdock("new", "taken", cwd=tmp_path, status=1).stderr
    for name in ("../up", "two words", "1st", "é", "test"):
        assert re.search("no identifier|reserved", opdock("new", name, cwd=tmp_path, status=1).stderr)
    assert "pointwise" in opdock("new", "fresh", "--kind", "column", cwd=tmp_path, status=2).stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "taken"]


@pytest.mark.parametrize("name", [pytest.param(n, marks=[] if n == "huber_loss" else rebuilds) for n in PLUGINS])
def test_each_of_our_plugins_builds_and_tests_alone_with_clang(prefix, tmp_path, name):
    source = shutil.copytree(ROOT / "plugins" / name, tmp_path / name)
    build(
        source,
        tmp_path / "out",
        *CACHED,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_CXX_COMPILER=clang++",
        "-DOPDOCK_CUDA=OFF",
    )
    call("ctest", "--test-dir", tmp_path / "out", "--no-tests=error", "--output-on-failure")
    opdock("check", tmp_path / "out" / f"{name}.so")


@rebuilds
def test_a_project_fetches_opdock_by_its_git_url(tmp_path):
    commit = call("git", "-C", ROOT, "rev-parse", "HEAD").stdout.strip()
    fetching = f"include(FetchContent)\nFetchContent_Declare(opdock GIT_REPOSITORY file://{ROOT} GIT_TAG {commit})\n"
    source = application(tmp_path / "app", fetching + "FetchContent_MakeAvailable(opdock)\nadd_subdirectory(own)")
    opdock("new", "own", cwd=source)
    build(source, tmp_path / "out", *CACHED, "-DSKBUILD=2")  # As in a project that pip builds.
    assert call(tmp_path / "out" / "app", ROOT / "configs" / "huber_loss.json").stdout == "loss 3.4375\n"
    program = tmp_path / "out/_deps/opdock-build/bin/opdock"
    crf = ROOT / "configs" / "linear_chain_crf.json"
    assert "Transition@GRAD" in call(program, "run", crf, "--inputs", crf.parent / "inputs" / crf.name).stdout
    call(program, "check", tmp_path / "out" / "own" / "own.so")


def test_the_deb_and_the_tarball_run(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    deb = next(tmp_path.glob("opdock_*.deb"))
    assert "libstdc++" in call("dpkg-deb", "--field", deb, "Depends").stdout
    call("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert_runs_the_crf(tmp_path / "root" / "usr")
    (tmp_path / "tar").mkdir()
    call(
        "tar",
        "--extract",
        "--strip-components=1",
        "--file",
        next(tmp_path.glob("opdock-*.tar.gz")),
        cwd=tmp_path / "tar",
    )
    assert_runs_the_crf(tmp_path / "tar")


def test_the_hot_swap_demonstration():
    printed = call(sys.executable, ROOT / "examples" / "hot_swap" / "demo.py", BUILD).stdout
    stages = [set(re.findall("clients: [0-9]+ times (.*)", stage)) for stage in re.split("\n(?=[A-Z])", printed)]
    old, new = "loss 4.875 from 1.1.0", "loss 9.75 from 1.2.0"
    assert stages == [{old}, {old, new}, {new}, {old, new}], printed
    assert "cut short" in printed

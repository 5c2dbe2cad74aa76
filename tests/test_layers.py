"""Which part may include which. docs/architecture.md draws it."""

import json
import re

import pytest
from conftest import PLUGINS, ROOT, opdock

RUNTIME = {"plugin_api", "core", "call", "load", "registry"}
RUNNING = RUNTIME | {"tensor_files", "pipeline"}
MAY_INCLUDE = {
    "core": {"plugin_api"},
    "call": {"plugin_api", "core"},
    "load": {"plugin_api", "core", "call"},
    "registry": RUNTIME,
    "tensor_files": {"core"},
    "pipeline": RUNNING,
    "formats": RUNNING,
    "testing": RUNNING,
    "check": RUNNING | {"testing"},
    "model": RUNNING | {"formats"},
    "data": RUNNING | {"model"},
    "train": RUNNING | {"model", "data"},
    "serve": RUNNING | {"formats", "model"},
    "c_api": RUNNING | {"formats", "model", "dlpack"},
    "helper": RUNNING | {"check"},
    "cli": RUNNING | {"formats", "check", "train", "serve"},
}
PUBLIC_HEADERS = {
    "core": ["device", "error", "executor", "tensor", "wording"],
    "call": ["bound_call", "call_site", "gradient_wiring", "kernel_count", "op", "schema"],
    "registry": ["event", "live_op", "registry"],
    "c_api": ["opdock"],
    "pipeline": ["host", "pipeline"],
    "tensor_files": ["tensor_files"],
    "formats": ["formats"],
    "model": ["rows"],
    "train": ["training"],
    "serve": ["serve"],
    "testing": ["testing"],
}
C_HEADERS = {"opdock/plugin.h", "dlpack/dlpack.h"}
PART_OF_HEADER = {f"opdock/{name}.h": part for part, names in PUBLIC_HEADERS.items() for name in names}


def sources(folder):
    return [file for file in folder.rglob("*") if file.suffix in (".h", ".c", ".cpp", ".cu")]


def is_test(file):
    return file.stem.endswith("test") or file.parent.name == "tests"


def includes(file):
    """Ours, which are in quotes or under opdock/."""
    return ["".join(found) for found in re.findall(r'#include (?:"(.*)"|<(opdock/.*)>)', file.read_text())]


def part_of(header):
    if (ROOT / "plugin_api" / "include" / header).exists():
        return "plugin_api"
    return PART_OF_HEADER.get(header, header.split("/")[0])


def test_each_part_of_the_host_has_a_rule():
    assert {folder.name for folder in (ROOT / "host").iterdir() if folder.is_dir()} == {*MAY_INCLUDE, "include"}
    assert {f"opdock/{file.name}" for file in sources(ROOT / "host" / "include")} == PART_OF_HEADER.keys()


@pytest.mark.parametrize("part", MAY_INCLUDE)
def test_the_hosts_arrows_point_down(part):
    public = [ROOT / "host/include/opdock" / f"{name}.h" for name in PUBLIC_HEADERS.get(part, [])]
    for file in [*(each for each in sources(ROOT / "host" / part) if not is_test(each)), *public]:
        assert {part_of(header) for header in includes(file)} <= MAY_INCLUDE[part] | {part}, file
    for file in public:
        assert set(includes(file)) <= PART_OF_HEADER.keys() | (C_HEADERS if part == "c_api" else set()), file


@pytest.mark.parametrize("folder", ["adapters", "python"])
def test_embedders_include_only_installed_headers_and_their_own(folder):
    for file in sources(ROOT / folder):
        for header in set(includes(file)) - {"xla/handler.h"}:
            assert header in PART_OF_HEADER or ("/" not in header and (file.parent / header).exists()), (file, header)
            assert folder == "python" or PART_OF_HEADER.get(header, "core") in RUNTIME, (file, header)
    assert "opdock_internals" not in (ROOT / folder / "CMakeLists.txt").read_text()


@pytest.mark.parametrize("folder", ["plugin_api", *(f"plugins/{name}" for name in PLUGINS)])
def test_a_plugin_includes_the_sdk_and_itself(folder):
    for file in sources(ROOT / folder):
        for header in includes(file):
            is_own = ".." not in header and any((place / header).exists() for place in (ROOT / folder, file.parent))
            is_for_tests = is_test(file) and header == "opdock/testing.h"
            assert is_own or is_for_tests or part_of(header) == "plugin_api", (file, header)


def test_the_host_and_the_adapters_name_no_operator():
    ops = {op for plugin in json.loads(opdock("list", "--json").stdout)["plugins"] for op in plugin["ops"]}
    for file in (each for each in sources(ROOT / "host") + sources(ROOT / "adapters") if not is_test(each)):
        metrics = {"log_loss"} if file.name == "scorer.cpp" else set()
        assert ops & set(re.findall(r'"(\w+)"', file.read_text())) <= metrics, file

"""libopdock.so, as programs in other languages meet it. host/c_api/c_api_test.cpp has the functions' own tests."""

import ctypes
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, CONFIGS, ROOT, call, opdock, unsanitized
from installing import build

pytestmark = unsanitized
EXAMPLES = ROOT / "examples" / "c_api"
LIBRARY = BUILD / "lib" / "libopdock.so"
SIZE, POINTER = ctypes.c_size_t, ctypes.c_void_p


def test_it_exports_the_header_and_needs_only_the_runtimes():
    header = (ROOT / "host/include/opdock/opdock.h").read_text()
    declared = set(re.findall(r"OPDOCK_EXPORT [^(]*?(\w+)\(", header))
    exported = re.findall(r" [^AU] (\w+)", call("nm", "--dynamic", "--defined-only", LIBRARY).stdout)
    assert sorted(exported) == sorted(declared)
    needed = re.findall(r"NEEDED.*\[([a-z_+]+)", call("readelf", "--dynamic", LIBRARY).stdout)
    assert set(needed) <= {"libc", "libm", "libstdc++", "libgcc_s", "ld"}
    resolving = call("ldd", "-r", LIBRARY)
    assert "undefined symbol" not in resolving.stdout + resolving.stderr


def doubled_huber_loss(prefix, folder):
    specification = importlib.util.spec_from_file_location("demo", ROOT / "examples/hot_swap/demo.py")
    demo = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(demo)
    (folder / "opdock").symlink_to(prefix)
    return demo.build_doubled_huber_loss(folder)


def test_a_c_program_built_with_pkg_config_trains_while_its_plugin_is_replaced(prefix, tmp_path):
    newer = doubled_huber_loss(prefix, tmp_path)
    source = shutil.copy(EXAMPLES / "fit_line.c", tmp_path)
    finding = os.environ | {"PKG_CONFIG_PATH": str(tmp_path / "opdock/lib/pkgconfig")}
    flags = shlex.split(call("pkg-config", "--cflags", "--libs", "opdock", env=finding).stdout)
    call("cc", "-std=c99", "-pedantic-errors", "-Wall", "-Werror", source, *flags, "-o", tmp_path / "fit_line")

    (tmp_path / "plugins").mkdir(0o755)
    plugin = shutil.copy(prefix / "lib/opdock/plugins/huber_loss.so", tmp_path / "plugins")
    command = [tmp_path / "fit_line", tmp_path / "plugins", "3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as training:
        assert training.stdout.readline().startswith("version 1.1.0 takes over")
        shutil.copy(newer, plugin)
        printed, log = training.communicate(timeout=60)
    assert re.fullmatch(r"version 1\.2\.0 takes over .*\ny = 3\.00 x -1\.00\n", printed) and training.returncode == 0
    assert f"loaded {plugin}: huber_loss 1.2.0" in log


def test_a_cmake_project_in_c_alone_links_it(prefix, tmp_path):
    shutil.copy(EXAMPLES / "fit_line.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(app C)\nfind_package(opdock 1 REQUIRED)\n"
        "add_executable(app fit_line.c)\ntarget_link_libraries(app PRIVATE opdock::c)\n"
    )
    build(tmp_path, tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert call(tmp_path / "out/app", prefix / "lib/opdock/plugins", 1).stdout.endswith("y = 3.00 x -1.00\n")


def test_lua_tags_with_a_trained_model(prefix, tmp_path):
    model, words = tmp_path / "tagger.safetensors", ["The", "ferry", "leaves", "Oslo"]
    opdock("train", CONFIGS / "train/ner.json", "--data", f"train={CONFIGS}/train/data/ner.conll", "--output", model)
    (tmp_path / "words").write_text("\n".join(words) + "\n")
    opdock("predict", model, tmp_path / "words", "--output", tmp_path / "tagged")
    tagged = call("luajit", EXAMPLES / "tag.lua", prefix / "lib/libopdock.so", model, *words).stdout
    assert tagged.split() == (tmp_path / "tagged").read_text().split() and "B-LOC" in tagged
    failure = call("luajit", EXAMPLES / "tag.lua", LIBRARY, tmp_path / "none.safetensors", "a", status=1).stderr
    assert "none.safetensors: cannot open it" in failure


class Column(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("texts", POINTER), ("numbers", POINTER))


class Rows(ctypes.Structure):
    _fields_ = (("struct_size", ctypes.c_uint32), ("rows", SIZE), ("count", SIZE), ("columns", POINTER))
    _fields_ += (("offset_count", SIZE), ("offsets", POINTER))


@pytest.mark.parametrize("as_numbers", [True, False])
def test_a_stored_regression_model_predicts_from_numbers_or_texts(tmp_path, as_numbers):
    library, host, model, text, made = ctypes.CDLL(LIBRARY), POINTER(), POINTER(), ctypes.c_char_p(), POINTER()
    file = ROOT / "tests/formats/model-1/housing.safetensors"
    assert library.opdock_host_create(None, ctypes.byref(host), None) == 0
    assert library.opdock_model_load(host, bytes(file), None, ctypes.byref(model), None) == 0
    assert library.opdock_model_describe(model, ctypes.byref(text), None) == 0
    facts = json.loads(text.value)
    assert (facts["predicts"], facts["classes"]) == ("number", []) and not facts["takes_offsets"]

    cells = {each["name"]: "2.5" if each["is_number"] else "x" for each in facts["columns"]}
    (tmp_path / "rows.csv").write_text(f"{','.join(cells)}\n{','.join(cells.values())}\n")
    opdock("predict", file, tmp_path / "rows.csv", "--output", tmp_path / "predicted.csv")
    expected = float((tmp_path / "predicted.csv").read_text().split(",")[-1])

    numbers = (ctypes.c_double * 2)(2.5, float("nan"))
    texts = {first: (ctypes.c_char_p * 2)(first.encode(), None) for first in ("2.5", "x")}
    columns = [Column(b"unread", None, None)]
    for name, first in cells.items():
        addresses = (None, numbers) if as_numbers and first == "2.5" else (texts[first], None)
        columns.append(Column(name.encode(), *(ctypes.cast(each, POINTER) for each in addresses)))
    given = (Column * len(columns))(*columns)
    rows = Rows(ctypes.sizeof(Rows), 2, len(columns), ctypes.cast(given, POINTER))
    assert library.opdock_model_predict(model, ctypes.byref(rows), ctypes.byref(made), None) == 0
    library.opdock_predictions_numbers.restype = ctypes.POINTER(ctypes.c_double)
    assert library.opdock_predictions_numbers(made)[0] == pytest.approx(expected, rel=1e-6)
    assert library.opdock_predictions_labels(made) == 0


def test_a_tagger_gives_the_probabilities_and_descriptions_of_the_command_line(tmp_path):
    library, host, model, text, made = ctypes.CDLL(LIBRARY), POINTER(), POINTER(), ctypes.c_char_p(), POINTER()
    file, words = tmp_path / "tagger.safetensors", [b"The", b"ferry", b"leaves", b"Oslo"]
    opdock("train", "ner", "--data", f"train={CONFIGS}/train/data/ner.conll", "--output", file)
    assert library.opdock_host_create(None, ctypes.byref(host), None) == 0
    assert library.opdock_host_describe(host, ctypes.byref(text), None) == 0
    listings = (text.value, opdock("list", "--json").stdout)
    in_c, printed = ([(each["name"], each["ops"]) for each in json.loads(listed)["plugins"]] for listed in listings)
    assert in_c == printed != []

    assert library.opdock_model_load(host, bytes(file), None, ctypes.byref(model), None) == 0
    assert library.opdock_model_describe(model, ctypes.byref(text), None) == 0
    facts, described = json.loads(text.value), json.loads(opdock("describe", file, "--json").stdout)
    assert all(facts[key] == described[key] for key in ("columns", "predicts", "classes"))

    texts = (ctypes.c_char_p * len(words))(*words)
    column = Column(b"word", ctypes.cast(texts, POINTER), None)
    rows = Rows(ctypes.sizeof(Rows), len(words), 1, ctypes.addressof(column))
    assert library.opdock_model_predict(model, ctypes.byref(rows), ctypes.byref(made), None) == 0
    library.opdock_predictions_probabilities.restype = ctypes.POINTER(ctypes.c_double)
    (tmp_path / "words").write_bytes(b"\n".join(words))
    opdock("predict", file, tmp_path / "words", "--probability", "--output", tmp_path / "tagged")
    expected = [float(cell) for cell in (tmp_path / "tagged").read_text().split()[2::3]]
    assert library.opdock_predictions_probabilities(made)[: len(words)] == pytest.approx(expected, abs=1e-4)

    library.opdock_predictions_warning.restype = ctypes.c_char_p
    assert library.opdock_predictions_warning(made) is None
    texts[0], rows.rows = b" ".join(words), 1
    assert library.opdock_model_predict(model, ctypes.byref(rows), ctypes.byref(made), None) == 0
    assert b"split each sentence into its tokens" in library.opdock_predictions_warning(made)

"""Our readers and writers, against NumPy's and safetensors' own."""

import json
import struct

import numpy as np
import pytest
from conftest import opdock, write_json
from safetensors.numpy import load_file, save_file

DTYPES = ["float16", "float32", "float64", "int32", "int64", "bool"]


@pytest.fixture
def copy(tmp_path):
    """Runs a pipeline whose output x is its input x."""

    def run(dtype, shape, *words, output="out.safetensors", status=0):
        pipeline = {"format": 1, "inputs": {"x": {"dtype": dtype, "shape": shape}}, "nodes": [], "outputs": ["x"]}
        done = opdock(
            "run", write_json(tmp_path / "p.json", pipeline), *words, "--output", tmp_path / output, status=status
        )
        if status:
            return done.stderr
        return (
            json.loads((tmp_path / output).read_text()) if output.endswith("json") else load_file(tmp_path / output)
        )["x"]

    return run


def sample(dtype, shape):
    return np.array(np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 99, shape), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [[], [0, 3], [2, 3, 4]])
def test_safetensors_and_json_keep_every_dtype_and_shape(copy, tmp_path, dtype, shape):
    x = sample(dtype, shape)
    save_file({"x": x, "other": np.zeros(3, np.uint8)}, tmp_path / "in", metadata={"a": "b"})
    assert copy(dtype, shape, "--inputs", tmp_path / "in", output="out.json") == x.tolist()
    np.testing.assert_array_equal(copy(dtype, shape, "--inputs", tmp_path / "out.json"), x, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("order", "byte_order", "version"), [("C", "<", 1), ("F", "<", 2), ("F", ">", 3)])
def test_npy_in_any_order(copy, tmp_path, dtype, order, byte_order, version):
    x = sample(dtype, [2, 3, 4])
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.array(x, x.dtype.newbyteorder(byte_order), order=order), (version, 0))
    np.testing.assert_array_equal(copy(dtype, [2, 3, 4], "--input", f"x={tmp_path / 'x.npy'}"), x, strict=True)


def test_json_as_python_writes_it(copy, tmp_path):
    (tmp_path / "in.json").write_text('/* " */ {"a \\" NaN": 0, "x": [NaN, -Infinity, "Infinity"]} // "')
    assert copy("float32", [3], "--inputs", tmp_path / "in.json", output="out.json") == ["NaN", "-Infinity", "Infinity"]


def test_json_keeps_what_is_not_finite_and_every_digit(copy, tmp_path):
    values = ["NaN", "Infinity", "-Infinity", 0.1, -0.0, 1e-40]
    for dtype in ("float32", "float64"):
        assert (
            copy(dtype, [6], "--inputs", write_json(tmp_path / "IN.JSON", {"x": values}), output="out.json") == values
        )
    assert copy("int64", [1], "--inputs", write_json(tmp_path / "in.json", {"x": [2**63 - 1]}), output="out.json") == [
        2**63 - 1
    ]


@pytest.mark.parametrize(
    ("dtype", "value", "message"),
    [
        ("float32", [[1, 2], [3]], "x[1]: expected a list of 2, like the first, but got a list of 1"),
        ("float32", [[1, "nan"]], 'x[0][1]: expected a number, "NaN", "Infinity" or "-Infinity", but got "nan"'),
        ("float32", [[1e39]], "x: element 0 is 1e+39, which float32 cannot hold"),
        ("int64", [[1.5]], "x[0][0]: expected an integer, but got 1.5"),
        ("int64", [[2**63]], "x[0][0]: expected an integer"),
        ("int32", [[2**31]], "which int32 cannot hold"),
        ("bool", [[2]], "expected true or false"),
    ],
)
def test_bad_json_is_refused(copy, tmp_path, dtype, value, message):
    said = copy(dtype, ["A", "B"], "--inputs", write_json(tmp_path / "in.json", {"x": value}), status=1)
    assert said.startswith(f"{tmp_path / 'in.json'}: ") and message in said


def safetensors(size=8, **entry):
    header = json.dumps({"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | entry}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(size)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "only 0 bytes"),
        (b'{"x": [1, 2]}', "its name does not end in .json"),
        (b"\x93NUMPY\x01\x00v\x00", "give it as --input NAME=FILE"),
        (struct.pack("<Q", 2**39) + b"{}", "the limit is 100000000"),
        (safetensors()[:20], "cut short"),
        (safetensors(size=7), "cut short"),
        (safetensors(size=9), "leave a gap"),
        (safetensors(dtype="U8"), "x.dtype: expected F32"),
        (safetensors(shape=[3]), "needs 12 bytes, but it has 8"),
        (safetensors(shape=[2**62, 4]), "larger than the limit"),
        (safetensors(data_offsets=[8, 0]), "x.data_offsets[1]: expected at least 8"),
    ],
)
def test_bad_safetensors_are_refused(copy, tmp_path, content, message):
    (tmp_path / "in").write_bytes(content)
    said = copy("float32", [2], "--inputs", tmp_path / "in", status=1)
    assert said.startswith(f"{tmp_path / 'in'}: ") and message in said


@pytest.mark.parametrize(
    ("array", "keep", "message"),
    [
        (np.ones(2, np.float32), -1, "cut short"),
        (np.ones(2), 3, "no .npy file"),
        (np.ones(2, np.complex64), None, 'got "<c8"'),
        (np.array([None]), None, "descr"),
    ],
)
def test_bad_npy_is_refused(copy, tmp_path, array, keep, message):
    file = tmp_path / "x.npy"
    np.save(file, array)
    file.write_bytes(file.read_bytes()[:keep])
    assert message in copy("float32", [2], "--input", f"x={file}", status=1)

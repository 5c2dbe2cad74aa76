"""The custom-op library. These tests need no PyTorch, so they also run beside the oldest ONNX Runtime."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opdock
import opdock.onnx
import pytest
from onnx_models import one_node, onnxruntime, run_node, session_of
from places import install

RNG = np.random.default_rng(0)
X, Y = np.float32([1, 5]), np.float32([2, 0])
HAS_CUDA = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
PROVIDERS = ["CPUExecutionProvider", *["CUDAExecutionProvider"] * HAS_CUDA]
RELEASE = tuple(map(int, onnxruntime.__version__.split(".")[:2]))


def crf_inputs(sequences=3, steps=5, tags=4, dtype=np.float32):
    emission, transition = (
        RNG.normal(size=shape).astype(dtype) for shape in [(sequences, steps, tags), (tags + 2, tags)]
    )
    return emission, transition, RNG.random((sequences, steps)) < 0.8


def test_attributes_come_as_onnxs_own_or_as_json():
    assert run_node("huber_loss", [X, Y], delta=1.5, reduction="mean") == [3.4375]
    assert run_node("scale", [np.ones(1)], opdock_attributes='{"scale": 0.1}')[0].tolist() == [0.1]
    nothing = [np.zeros((0, 2)), np.zeros(0, np.int64)]
    assert np.isnan(run_node("label_smooth_cross_entropy", nothing, reduction="mean", empty_mean_is_nan=1)[0])


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"delta": 2}, "delta cannot be read as a double"),
        ({"delta": -1.0}, "it must be above 0"),
        ({"reduction": ["sum"]}, "reduction cannot be read as a string"),
        ({"opdock_attributes": '{"detla": 2}'}, 'did you mean "delta"'),
        ({"opdock_attributes": '{"delta": 2}', "delta": 2.0}, "given twice"),
        ({"opdock_version": "7"}, "huber_loss"),
    ],
)
def test_a_bad_attribute_is_named(attributes, message):
    with pytest.raises(Exception, match=message):
        run_node("huber_loss", [X, Y], **attributes)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_ports_in_the_middle_may_be_left_out(provider, dtype):
    emission, transition, mask = crf_inputs(dtype=dtype)
    wanted = opdock.ops.crf_decoding(emission, transition, Mask=mask)
    for outputs, positions in [(["tags", "score"], [0, 1]), (["", "score"], [1]), (["tags"], [0])]:
        model, feed = one_node("crf_decoding", [emission, transition, None, None, mask], outputs)
        for got, position in zip(session_of(model, provider=provider).run(None, feed), positions, strict=True):
            assert got.dtype == wanted[position].dtype
            np.testing.assert_allclose(got, wanted[position], rtol=1e-5)


def test_shapes_are_inferred_with_their_names():
    model, _ = one_node("huber_loss", [X[None], Y[None]], ["out"], {"in0": ["batch", 2], "in1": ["batch", 2]})
    assert session_of(model).get_outputs()[0].shape == ["batch", 2]
    model, _ = one_node("huber_loss", [X[None], Y[None]], ["out"], {"in0": [7, 2], "in1": [7, 2]}, reduction="sum")
    assert session_of(model).get_outputs()[0].shape == []
    if RELEASE >= (1, 32):
        emission, transition, mask = crf_inputs()
        shapes = {"in0": ["batch", "steps", 4], "in1": [6, 4], "in4": ["batch", "steps"]}
        model, _ = one_node("crf_nbest", [emission, transition, None, None, mask], ["paths", "scores"], shapes, n=3)
        assert [each.shape for each in session_of(model).get_outputs()] == [[3, "batch", "steps"], ["batch", 3]]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_bad_data_fails_one_run(provider):
    logits, labels = np.zeros((2, 3), np.float32), np.array([0, 1])
    model, feed = one_node("label_smooth_cross_entropy", [logits, labels], ["loss"])
    session = session_of(model, provider=provider)
    for bad, message in [([0, 3], r"Label\[1\] is 3"), ([0], r"Label has shape \[1\]")]:
        with pytest.raises(Exception, match=f"label_smooth_cross_entropy .*{message}"):
            session.run(None, feed | {"in1": np.array(bad)})
    np.testing.assert_allclose(session.run(None, feed)[0], np.log([3, 3]), rtol=1e-6)


def test_what_onnx_runtime_would_type_wrongly_is_refused():
    inputs = [X, Y.astype(np.float16), np.ones(2, np.float32)]
    with pytest.raises(Exception, match="give all floating inputs one dtype"):
        run_node("huber_loss_grad", inputs, ["dx", "dy"])
    with pytest.raises(Exception, match="Y: it has ONNX's element type 2"):
        run_node("huber_loss", [X, Y.astype(np.uint8)])
    with pytest.raises(Exception, match="the input Y is missing"):
        run_node("huber_loss", [X])


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_any_threads_give_the_same_bits(threads):
    emission, transition, _ = crf_inputs(64, 60, 17)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    model, feed = one_node("crf_marginals", [emission, transition], ["marginals"])
    session = session_of(model, opdock.onnx.session_options(options))
    wanted = opdock.ops.crf_marginals(emission, transition)[0]
    with ThreadPoolExecutor(3) as pool:
        assert all((got[0] == wanted).all() for got in pool.map(lambda _: session.run(None, feed), range(12)))


def test_a_plugin_is_replaced_under_a_running_session(tmp_path, capfd):
    plugin = install("v1_0_times_2", tmp_path / "plugins")
    model, feed = one_node("stretch", [np.ones(4, np.float32)], ["out"])
    session = session_of(model, opdock.onnx.session_options(host=opdock.Host([plugin.parent])))
    is_over = threading.Event()

    def factors():
        runs = itertools.takewhile(lambda _: not is_over.is_set(), itertools.count())
        return {tuple(session.run(None, feed)[0]) for _ in runs}

    def soon(condition):
        return any(condition() or time.sleep(0.01) for _ in range(3000))

    with ThreadPoolExecutor() as pool:
        seen = pool.submit(factors)
        try:
            install("v2_0_times_5", plugin.parent, "next_major.so")
            install("v1_1_times_3", plugin.parent)
            assert soon(lambda: session.run(None, feed)[0][0] == 3)
            plugin.write_text("no plugin")
            assert soon(lambda: "opdock: rejected" in capfd.readouterr().err)
            assert session.run(None, feed)[0][0] == 3
        finally:
            is_over.set()
    assert seen.result() == {(2,) * 4, (3,) * 4}


def test_a_node_chooses_its_major_version_from_the_environments_path(tmp_path, monkeypatch):
    install("v1_0_times_2", tmp_path, "first.so")
    install("v2_0_times_5", tmp_path, "second.so")
    monkeypatch.setenv("OPDOCK_PLUGIN_PATH", str(tmp_path))
    assert [run_node("stretch", [X[:1]], **named)[0][0] for named in ({}, {"opdock_version": "1"})] == [5, 2]


def test_a_library_that_was_moved_alone_says_what_it_lacks(tmp_path):
    with pytest.raises(Exception, match="copy the whole folder"):
        onnxruntime.SessionOptions().register_custom_ops_library(shutil.copy(opdock.onnx.library_path(), tmp_path))


def test_the_library_needs_only_the_systems_own_and_importing_it_no_framework():
    needed = subprocess.check_output(["readelf", "--dynamic", opdock.onnx.library_path()], text=True)
    assert "libc.so" in needed and not any(name in needed for name in ("fmt", "cuda", "libonnxruntime"))
    code = "import sys, json, opdock.onnx; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code], env=os.environ))
    assert not {"torch", "onnx", "onnxruntime", "jax", "paddle", "sklearn"} & set(loaded)

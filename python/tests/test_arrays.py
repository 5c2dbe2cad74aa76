import inspect
import multiprocessing
import queue
import re
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import opdock
import pytest
import torch
from frameworks import require
from places import ROOT, install

huber_loss = opdock.ops.huber_loss
ONE = np.ones(1, np.float32)


@pytest.mark.parametrize("name", dir(opdock.ops))
def test_each_op_gives_its_worked_examples(name):
    schema = opdock.describe(name)
    dtypes = {port["name"]: port["dtypes"] for port in schema["inputs"]}
    for example in schema["examples"]:
        inputs = {
            port.replace("@GRAD", "_grad"): np.array(numbers, float).astype(max(dtypes[port]))
            for port, numbers in example["inputs"].items()
        }
        for port, want in example["outputs"].items():
            got = opdock.op(name)(**inputs, **example["attrs"], outputs=[port])
            np.testing.assert_allclose(got, np.array(want, float), rtol=1e-6, atol=1e-6)


def test_signature_and_docstring_come_from_the_schema():
    assert str(inspect.signature(huber_loss)) == "(X, Y, *, delta=1.0, reduction='none', outputs=None)"
    assert "delta (double, above 0.0)" in huber_loss.__doc__
    assert "Mask=None, *, LogLikelihood_grad," in str(inspect.signature(opdock.ops.linear_chain_crf_grad))
    assert "huber_loss" in [plugin["name"] for plugin in opdock.plugins()["plugins"]]


def test_outputs_come_in_the_order_asked_for():
    residual, loss = huber_loss([1.0], [4.0], outputs=["Residual", "Out"])
    assert (residual.tolist(), loss.tolist()) == ([3], [2.5])


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        memoryview,
        np.ctypeslib.as_ctypes,
        np.ma.array,
        OnlyDLPack,
        lambda x: OnlyDLPack(np.repeat(x, 2, axis=1)[:, ::2]),
        lambda x: OnlyDLPack(np.asfortranarray(x)),
        lambda x: x.astype(ml_dtypes.bfloat16),
        lambda x: np.asfortranarray(x.astype(ml_dtypes.bfloat16)),
        lambda x: torch.tensor(x.T.copy()).bfloat16().T,
        lambda x: torch.complex(torch.tensor(x), torch.tensor(-x)).conj().imag,
        lambda x: x.tolist(),
        lambda x: x.astype(int).tolist(),
    ],
)
def test_any_layout_gives_the_same_result(change):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    np.testing.assert_array_equal(huber_loss(change(x), np.ones_like(x)), huber_loss(x, np.ones_like(x)))


def test_a_list_takes_a_dtype_of_its_port():
    assert huber_loss([1, 5], range(2)).dtype == huber_loss(1, 2.0).dtype == np.float64
    assert huber_loss([ONE], [ONE]).dtype == np.float32
    path, _ = opdock.ops.crf_decoding([[0, 1], [1, 0]], [[0, 0]] * 4, Mask=[0, 1])
    assert path.tolist() == [-1, 0]


def test_a_contiguous_array_is_not_copied():
    x = np.zeros(1 << 20)
    tracemalloc.start()
    huber_loss(x, x, reduction="sum")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: huber_loss(ONE, ONE[None]), opdock.Error, "huber_loss 1.1.0: Y has shape [1, 1] but X has [1]"),
        (lambda: huber_loss(ONE), opdock.Error, "the input Y is missing"),
        (lambda: huber_loss(ONE.astype(np.uint8), ONE), opdock.Error, "X is uint8"),
        (lambda: huber_loss(["a"], ONE), opdock.Error, "X is <U1"),
        (lambda: huber_loss([None], ONE), opdock.Error, "X is object"),
        (lambda: huber_loss([[1], [1, 2]], ONE), opdock.Error, "X is no array"),
        (lambda: huber_loss([1e300], ONE), opdock.Error, "X holds 1e+300, which float32 cannot hold"),
        (lambda: huber_loss(np.ma.array(ONE, mask=True), ONE), opdock.Error, "X has masked elements"),
        (lambda: opdock.ops.crf_decoding([[0]], [[0]] * 3, Mask=[-10000]), opdock.Error, "which bool cannot hold"),
        (lambda: opdock.ops.label_smooth_cross_entropy([[0]], [0.5]), opdock.Error, "holds floating-point numbers"),
        (lambda: huber_loss(ONE, ONE, delta=0), opdock.Error, "delta is 0; it must be above 0"),
        (lambda: huber_loss(ONE, ONE, delta="big"), opdock.Error, "delta is 'big'; it must be of type double"),
        (lambda: huber_loss(ONE, ONE, detla=1), TypeError, 'did you mean "delta"'),
        (lambda: huber_loss(ONE, ONE, 2.0), TypeError, "attributes by name"),
        (lambda: huber_loss(ONE, ONE, X=ONE), TypeError, 'two values for "X"'),
        (lambda: opdock.ops.label_smooth_cross_entropy([[0.0]], [3]), opdock.Error, "Label[0] is 3"),
        (lambda: opdock.ops.huber_los, AttributeError, 'did you mean "huber_loss"'),
        (lambda: opdock.Host().add_plugins("nowhere"), opdock.Error, "nowhere: No such file"),
    ],
)
def test_errors_name_the_cause(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()


def test_a_pipeline_runs_from_arrays_and_lists():
    pipeline = opdock.load(ROOT / "configs" / "huber_loss.json")
    assert pipeline.inputs["target"] == opdock.Port("float32", (None, 1))
    assert [(node.op, node.version, node.file.name) for node in pipeline.nodes] == [
        ("huber_loss", "1.1.0", "huber_loss.so")
    ]
    outputs = pipeline.run({"prediction": np.array([[1], [5]], np.float32), "target": [[2], [0]], "other": None})
    assert outputs["loss"] == 3.4375
    assert outputs["prediction@GRAD"].tolist() == [[-0.5], [0.75]]


def test_a_strangers_plugin_needs_no_python(tmp_path):
    host = opdock.Host()
    assert host.add_plugins(install("v1_0_times_2", tmp_path)) == ["stretch", "stretch_grad"]
    assert host.ops.stretch(X=ONE, pause_ms=0) == 2
    assert "Documented." in host.ops.stretch.__doc__
    with pytest.raises(opdock.Error, match="it crashed"):
        host.add_plugins(install("crash_loading", tmp_path, "bad.so"))
    host.add_plugins(install("v2_0_times_5", tmp_path, "next.so"))
    assert (host.ops.stretch(ONE), host.op("stretch", "1")(ONE)) == (5, 2)


def test_an_accumulating_output_starts_from_zero(tmp_path):
    stretch = opdock.Host([install("accumulating", tmp_path)]).ops.stretch
    assert [stretch(ONE).item() for _ in range(3)] == [2, 2, 2]


def test_calls_let_go_of_the_gil(tmp_path):
    stretch = opdock.Host([install("v1_0_times_2", tmp_path)]).ops.stretch
    slow = threading.Thread(target=lambda: stretch(ONE, pause_ms=1000))
    start = time.monotonic()
    slow.start()
    time.sleep(0.1)
    assert time.monotonic() - start < 0.9
    slow.join()


def test_threads_share_a_function():
    with ThreadPoolExecutor(4) as pool:
        losses = pool.map(lambda n: huber_loss(np.full(5000, n + 1.0), np.zeros(5000), reduction="mean"), range(400))
        assert list(losses) == [n + 0.5 for n in range(400)]


def test_watching_follows_new_versions_and_removals(tmp_path):
    install("v1_0_times_2", tmp_path)
    host = opdock.Host([tmp_path])
    stretch, pinned = host.ops.stretch, host.op("stretch", "1.0")
    events = queue.Queue()
    host.subscribe(events.put)
    host.watch()

    def after(kind):
        while events.get(timeout=20).kind != kind:
            pass
        return stretch(ONE).item(), stretch.version, pinned(ONE).item()

    newer = install("v1_1_times_3", tmp_path, "newer.so")
    assert after("loaded") == (3, "1.1.0", 2)
    install("v2_0_times_5", tmp_path, "major.so")
    assert after("loaded") == (3, "1.1.0", 2)
    install("wrong_answer", tmp_path, "newer.so")
    assert after("rejected") == (3, "1.1.0", 2)
    newer.unlink()
    assert after("unloaded") == (2, "1.0.0", 2)
    host.unwatch()


def test_a_plugin_that_was_refused_is_not_called_missing(tmp_path):
    install("wrong_answer", tmp_path, "stretch.so")
    with pytest.raises(AttributeError, match=r"its file was refused\n.*wrong answer: Out\[0\] is 3, not 2$") as caught:
        opdock.Host([tmp_path]).ops.stretch  # noqa: B018
    assert caught.value.name is None


def threaded_loss(value):
    return float(opdock.op("huber_loss")(np.full(1 << 18, value), np.zeros(1 << 18), reduction="mean"))


def test_a_forked_worker_works_while_its_parent_watches():
    assert threaded_loss(1.0) == 0.5
    opdock.watch()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(threaded_loss, [2.0, 3.0, 4.0]).get(60) == [1.5, 2.5, 3.5]
    opdock.unwatch()


def test_the_process_can_end_while_it_watches():
    subprocess.run(
        [sys.executable, "-c", "import opdock; opdock.subscribe(id); opdock.watch()"], check=True, timeout=60
    )


def test_the_package_carries_the_program(tmp_path):
    config = Path(opdock.cmake_prefix_path, "share/opdock/configs/huber_loss.json")
    words = [
        Path(sys.executable).with_name("opdock"),
        "run",
        config,
        "--inputs",
        config.parent / "inputs" / config.name,
    ]
    assert "prediction@GRAD" in subprocess.check_output(words, text=True, cwd=tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("deploying", "jax", "migrating", "models", "python", "recipes", "semantics")),
    ],
)
def test_the_manuals_examples_run(page, tmp_path):
    blocks = re.findall("```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    for name in {"jax", "onnx", "onnxruntime", "paddle"} & set(re.findall(r"\w+", "".join(blocks))):
        require(name)
    (tmp_path / "my_plugins").mkdir(0o755)
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True, cwd=tmp_path)


def test_an_error_that_quotes_part_of_a_character_is_still_an_error(tmp_path):
    (tmp_path / "curly.json").write_text("{\u201cformat\u201d: 1}")
    with pytest.raises(opdock.Error, match=r"curly\.json"):
        opdock.load(tmp_path / "curly.json")


@pytest.mark.parametrize("shape", [(12, 700, 128), (18, 512, 200), (40, 2600, 40)])
def test_a_crf_batch_beyond_a_workers_scratch_gives_what_its_sequences_give_alone(shape):
    rng = np.random.default_rng(0)
    emission, labels = rng.standard_normal(shape, np.float32), rng.integers(shape[2], size=shape[:2])
    transition = rng.standard_normal((shape[2] + 2, shape[2]), np.float32)

    def gradients(sequences):
        upstream = np.ones((len(labels[sequences]), 1), np.float32)
        return opdock.ops.linear_chain_crf_grad(
            emission[sequences], transition, labels[sequences], LogLikelihood_grad=upstream
        )

    together = gradients(slice(None))
    alone = list(zip(*(gradients(slice(at, at + 1)) for at in range(shape[0])), strict=True))
    np.testing.assert_allclose(together[0], np.concatenate(alone[0]), atol=1e-5)
    np.testing.assert_allclose(together[1], np.sum(alone[1], axis=0), atol=1e-3)

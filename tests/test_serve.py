import concurrent.futures
import contextlib
import json
import os
import shutil
import signal
import time

import numpy as np
import pytest
import tritonclient.http as triton
from conftest import CONFIGS, ROOT, opdock, stretch_build, write_json
from prometheus_client.parser import text_string_to_metric_families
from safetensors.numpy import load_file, save_file
from serving import Server
from tritonclient.utils import np_to_triton_dtype

X = {"name": "x", "datatype": "FP32", "shape": [2, 2], "data": [1, 2, 3, 4]}
INFER = "/v2/models/stretch/infer"


def stretch_pipeline(**attrs):
    return {
        "format": 1,
        "plugins": ["plugins"],
        "inputs": {"x": {"dtype": "float32", "shape": ["N", "M"]}},
        "nodes": [{"op": "stretch", "attrs": attrs, "inputs": {"X": "x"}, "outputs": {"Out": "y"}}],
        "outputs": ["y"],
    }


class StretchServer(Server):
    def __init__(self, folder, words):
        self.plugin = folder / "plugins" / "stretch.so"
        self.plugin.parent.mkdir(0o755)
        shutil.copy(stretch_build("v1_0_times_2"), self.plugin)
        quick = write_json(folder / "stretch.json", stretch_pipeline())
        slow = write_json(folder / 'very "slow".json', stretch_pipeline(pause_ms=700))
        super().__init__(folder, [quick, slow, CONFIGS / "linear_chain_crf.json", *words])

    def answer(self):
        status, reply = self.ask(INFER, {"inputs": [X]})
        assert status == 200
        return reply["outputs"][0]["data"][0], reply["parameters"]["version:stretch"]


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *words: stack.enter_context(StretchServer(tmp_path, words))


@pytest.fixture
def server(start):
    return start()


@pytest.mark.parametrize("binary", [False, True])
def test_tritonclient_gets_what_run_gives(server, tmp_path, binary):
    rng = np.random.default_rng(0)
    tensors = {
        "Emission": rng.standard_normal((50, 4), np.float32),
        "Transition": rng.standard_normal((6, 4), np.float32),
        "Label": rng.integers(3, size=(50, 1)),
        "Offsets": np.array([0, 20, 50]),
    }
    tensors["Transition"][0, 3] = -np.inf
    save_file(tensors, tmp_path / "in")
    opdock("run", CONFIGS / "linear_chain_crf.json", "--inputs", tmp_path / "in", "--output", tmp_path / "out")
    want = load_file(tmp_path / "out")

    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("linear_chain_crf")
        assert not client.is_model_ready("missing")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        assert {"name": "loss", "datatype": "FP32", "shape": [-1, 1]} in client.get_model_metadata("linear_chain_crf")[
            "outputs"
        ]
        inputs = [
            triton.InferInput(name, list(t.shape), np_to_triton_dtype(t.dtype)).set_data_from_numpy(
                t, binary_data=binary
            )
            for name, t in tensors.items()
        ]
        outputs = None if binary else [triton.InferRequestedOutput(name, binary_data=False) for name in want]
        result = client.infer("linear_chain_crf", inputs, outputs=outputs, request_id="7")
    assert result.get_response()["id"] == "7"
    for name, tensor in want.items():
        assert ("data" not in result.get_output(name)) == binary
        np.testing.assert_array_equal(result.as_numpy(name), tensor, strict=True)


def test_data_comes_flat_or_nested_and_goes_back_flat(server):
    for data in ([1, 2, "NaN", "-Infinity"], [[1, 2], ["NaN", "-Infinity"]]):
        status, reply = server.ask("/v2/models/stretch/versions/1/infer", {"inputs": [X | {"data": data}]})
        assert (status, reply["outputs"]) == (
            200,
            [{"name": "y", "datatype": "FP32", "shape": [2, 2], "data": [2, 4, "NaN", "-Infinity"]}],
        )


def test_swaps_and_rejections_show_in_replies_logs_plugins_and_metrics(server, tmp_path):
    assert server.answer() == (2, "1.0.0")
    shutil.copy(stretch_build("v1_1_times_3"), server.plugin)
    server.logged("unloaded")
    assert server.answer() == (3, "1.1.0")
    shutil.copy(stretch_build("renamed_port"), server.plugin)
    assert "it has no input" in server.logged("rejected")
    assert server.answer() == (3, "1.1.0")

    listing = server.ask("/plugins")[1]
    stretch = next(plugin for plugin in listing["plugins"] if plugin["name"] == "stretch")
    assert (stretch["file"], stretch["version"]) == ("stretch.so", "1.1.0")
    assert stretch["last_rejection"].startswith("it does not fit stretch.json") and str(tmp_path) not in json.dumps(
        listing
    )

    families = text_string_to_metric_families(server.ask("/metrics")[1])
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert (
        samples["opdock_requests_total", "stretch", "200"]
        == samples["opdock_request_duration_seconds_bucket", "stretch", "+Inf"]
        == 3
    )
    assert samples["opdock_requests_total", 'very "slow"', "200"] == 0
    assert (samples["opdock_reloads_total",], samples["opdock_rejections_total",]) == (2, 1)


def test_bad_requests_get_a_4xx_that_says_why(server):
    binary = {"name": "x", "datatype": "FP32", "shape": [2**20, 2**20], "parameters": {"binary_data_size": 2**42}}
    for path, body, headers, status, message in [
        (INFER, "{", {}, 400, "not valid JSON"),
        (INFER, "[" * 100_000, {}, 400, "nests deeper"),
        (INFER, {}, {}, 400, 'the key "inputs" is missing'),
        (INFER, {"inputs": []}, {}, 400, "stretch.json: inputs.x: no data"),
        (INFER, {"inputs": [X, X]}, {}, 400, "given twice"),
        (INFER, {"inputs": [X | {"datatype": "FP64"}]}, {}, 400, "declared as float32"),
        (INFER, {"inputs": [X | {"datatype": "UINT8"}]}, {}, 400, "inputs[0].datatype"),
        (INFER, {"inputs": [X | {"datatype": "BYTES"}]}, {}, 400, "inputs[0].data[0]: expected a string"),
        (INFER, {"inputs": [X | {"shape": [2**20, 2**20]}]}, {}, 400, "it has shape [4]"),
        (INFER, {"inputs": [X | {"shape": [2**40, 2**40]}]}, {}, 400, "larger than the limit"),
        (INFER, {"inputs": [X | {"data": [[1, 2, 3, 4]]}]}, {}, 400, "it has shape [1, 4]"),
        (INFER, {"inputs": [binary]}, {}, 400, "only 0 bytes of the body are left"),
        (INFER, {"inputs": [X], "outputs": [{"name": "Y"}]}, {}, 400, 'did you mean "y"'),
        (INFER, {"inputs": [X]}, {"Inference-Header-Content-Length": "9999"}, 400, "but the body has"),
        (INFER, {"inputs": [X]}, {"Content-Encoding": "gzip"}, 415, "compressed"),
        (INFER, None, {}, 405, "POST"),
        ("/v2/models/strecth/infer", {}, {}, 404, 'did you mean "stretch"'),
        ("/v2/repository/models/stretch/load", {}, {}, 404, "no such route"),
        ("/v2", None, {"Cookie": "x" * 20_000}, 431, "16 KiB"),
    ]:
        got, reply = server.ask(path, body, headers)
        assert got == status and message in reply["error"] and "/stretch.json" not in reply["error"], reply
    assert server.connect(b"\x00\x01 nonsense\r\n\r\n").recv(100).startswith(b"HTTP/1.1 400")
    assert server.answer()[0] == 2


def test_null_stands_for_absent_and_a_whole_url_for_its_path(server):
    request = {"id": None, "parameters": None, "outputs": None, "inputs": [X | {"parameters": None}]}
    assert server.ask(f"http://127.0.0.1:{server.port}{INFER}", request) == server.ask(INFER, {"inputs": [X]})


def test_a_name_that_metrics_cannot_hold_is_refused(tmp_path):
    file = shutil.copy(CONFIGS / "huber_loss.json", tmp_path / os.fsdecode(b"caf\xe9.json"))
    assert "not UTF-8" in opdock("serve", file, "--port", "0", status=1, errors="replace").stderr


def test_limits_refuse_at_once(start):
    server = start("--max-body", "1MiB", "--max-run-memory", "1KiB", "--max-connections", "8")
    announced = server.connect(f"POST {INFER} HTTP/1.1\r\nContent-Length: {2**40}\r\n\r\n".encode())
    assert announced.recv(100).startswith(b"HTTP/1.1 413")
    assert server.ask(INFER, b" " * 3_000_000) == (413, {"error": "the body is larger than the limit of 1 MiB"})
    assert server.ask(INFER, iter([b" " * 300_000] * 10))[0] == 413
    assert (
        "the limit is 1 KiB" in server.ask(INFER, {"inputs": [X | {"shape": [1, 999], "data": [0] * 999}]})[1]["error"]
    )

    for _ in range(8):
        server.connect()
    assert server.ask("/v2") == (503, {"error": "the server is at its limit of 8 open connections"})


def test_half_sent_requests_delay_nobody_and_are_closed(start):
    server = start("--timeout", "2", "--workers", "1")
    stalled = [
        server.connect(sent)
        for sent in [b"POST /v2/mod", f"POST {INFER} HTTP/1.1\r\nContent-Length: 99\r\n\r\n{{".encode()] * 20
    ]
    assert server.answer()[0] == 2
    assert all(connection.recv(100) == b"" for connection in stalled)


def test_expect_continue_and_head(server):
    body = json.dumps({"inputs": [X]}).encode()
    connection = server.connect(
        f"POST {INFER} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    )
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(body)
    assert connection.recv(1000).startswith(b"HTTP/1.1 200")
    assert server.connect(b"HEAD /v2 HTTP/1.0\r\n\r\n").makefile("rb").read().endswith(b"\r\n\r\n")


def test_sigterm_lets_a_running_request_finish(server):
    idle = server.connect()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(server.ask, "/v2/models/very%20%22slow%22/infer", {"inputs": [X]})
        time.sleep(0.3)
        server.process.send_signal(signal.SIGTERM)
        assert running.result()[0] == 200
    assert idle.recv(1) == b""
    assert server.process.wait(10) == 0


def test_start_up_errors(server):
    huber = CONFIGS / "huber_loss.json"
    assert "Address already in use" in opdock("serve", huber, "--port", server.port, status=1).stderr
    assert "another pipeline already has the name" in opdock("serve", huber, huber, "--port", "0", status=1).stderr


def test_a_model_with_another_extension_is_told_which_it_needs(tmp_path):
    model = shutil.copy(ROOT / "tests/formats/model-1/ner.safetensors", tmp_path / "tagger.bin")
    assert "name ends in .safetensors" in opdock("serve", model, "--port", "0", status=1).stderr

"""No client, and no plugin, takes the server away from the others."""

import concurrent.futures
import contextlib
import http.client
import json
import resource
import shutil
import signal
import socket
import struct
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import CONFIGS, opdock, stretch_build, unsanitized, write_json
from serving import Server


def tensor(name, data, shape=None, datatype="FP32"):
    return {"name": name, "datatype": datatype, "shape": shape or [len(data)], "data": data}


HUBER = {"inputs": [tensor("prediction", [1, 5], [2, 1]), tensor("target", [2, 0], [2, 1])]}
ONE = {"inputs": [tensor("x", [1])]}


def route(model):
    return f"/v2/models/{model}/infer"


def raw(model, body):
    """A request with JSON, or with arrays in the binary form."""
    if "inputs" in body:
        data, length = json.dumps(body).encode(), ""
    else:
        kinds = {"float32": "FP32", "int64": "INT64"}
        inputs = [
            {"name": k, "datatype": kinds[v.dtype.name], "shape": v.shape, "parameters": {"binary_data_size": v.nbytes}}
            for k, v in body.items()
        ]
        header = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
        data = header + b"".join(array.tobytes() for array in body.values())
        length = f"Inference-Header-Content-Length: {len(header)}\r\n"
    return f"POST {route(model)} HTTP/1.1\r\n{length}Content-Length: {len(data)}\r\n\r\n".encode() + data


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read()


def outer_product(size):
    return {"a": np.ones((size, 1), np.float32), "b": np.ones((1, size), np.float32)}


@pytest.fixture
def start(tmp_path):
    """Serves huber_loss, query_rank_loss, an outer product, and a build of the test plugin as `stretch`."""

    def started(*words, plugin="v1_0_times_2", pause_ms=0):
        (tmp_path / "plugins").mkdir(0o755)
        shutil.copy(stretch_build(plugin), tmp_path / "plugins/stretch.so")
        node = {"op": "stretch", "attrs": {"pause_ms": pause_ms}, "inputs": {"X": "x"}, "outputs": {"Out": "y"}}
        stretch = {"inputs": {"x": {"dtype": "float32", "shape": ["N"]}}, "nodes": [node], "plugins": ["plugins"]}
        outer = {
            "inputs": {"a": {"dtype": "float32", "shape": ["N", 1]}, "b": {"dtype": "float32", "shape": [1, "M"]}},
            "nodes": [{"op": "linear", "inputs": {"X": "a", "Weight": "b"}, "outputs": {"Out": "y"}}],
        }
        files = [
            write_json(tmp_path / f"{name}.json", {"format": 1, "outputs": ["y"], **config})
            for name, config in {"stretch": stretch, "outer": outer}.items()
        ]
        files += [CONFIGS / "huber_loss.json", CONFIGS / "query_rank_loss.json"]
        return stack.enter_context(Server(tmp_path, [*files, *words]))

    with contextlib.ExitStack() as stack:
        yield started


def test_work_for_clients_that_have_gone_is_cancelled(start):
    server, rows = start("--workers", "1"), 1_000_000
    scores = np.random.default_rng(0).random(rows, np.float32)
    hours_of_pairs = raw("query_rank_loss", {"score": scores, "relevance": scores, "offsets": np.array([0, rows])})
    clients = [server.connect(hours_of_pairs) for _ in range(4)]
    time.sleep(0.5)
    for client in clients:
        client.close()
    small = {"score": scores[:3], "relevance": scores[:3], "offsets": np.array([0, 3])}
    assert reply_on(server.connect(raw("query_rank_loss", small)))[0] == 200
    assert 'model="query_rank_loss",code="499"' in server.ask("/metrics")[1]


def test_a_kernel_that_cannot_be_cancelled_holds_up_no_other_model_and_no_shutdown(start, tmp_path):
    server = start("--workers", "1", plugin="hangs_on_three")
    for _ in range(3):
        client = server.connect(raw("stretch", {"inputs": [tensor("x", [1, 2, 3])]}))
        time.sleep(0.2)
        client.close()
    assert server.ask(route("huber_loss"), HUBER)[0] == 200
    assert server.ask(route("stretch"), ONE)[0] == 503
    shutil.copy(stretch_build("v1_1_times_3"), tmp_path / "plugins/stretch.so")
    server.logged("swapped")
    assert server.ask(route("stretch"), ONE)[0] == 200
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(20) == 0


def test_a_client_that_only_stops_sending_gets_its_answer(start):
    client = start(pause_ms=400).connect(raw("stretch", ONE))
    client.shutdown(socket.SHUT_WR)
    status, body = reply_on(client)
    assert (status, json.loads(body)["outputs"][0]["data"]) == (200, [2])


def test_such_a_client_is_still_seen_to_leave(start):
    server = start("--workers", "1", plugin="hangs_on_three")
    client = server.connect(raw("stretch", {"inputs": [tensor("x", [1, 2, 3])]}))
    client.shutdown(socket.SHUT_WR)
    client.recv(1)
    client.close()
    assert server.ask(route("huber_loss"), HUBER)[0] == 200


def test_requests_sent_back_to_back_are_answered_in_order(start):
    client = start(pause_ms=150).connect(raw("stretch", ONE) + b"GET /v2/health/live HTTP/1.0\r\n\r\n")
    replies = client.makefile("rb").read()
    assert replies.count(b" 200 OK") == 2 and replies.endswith(b'{"live": true}')


def test_a_chunked_body_counts_for_what_has_arrived(start):
    server = start("--max-body", "2MiB")
    opening = f"POST {route('huber_loss')} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".encode()

    def statuses(count, padding):
        body = json.dumps(HUBER).encode() + b" " * padding
        clients = [server.connect(opening + b"%x\r\n%s\r\n" % (len(body), body)) for _ in range(count)]
        time.sleep(0.5)
        for client in clients:
            client.sendall(b"0\r\n\r\n")
        return sorted(reply_on(client)[0] for client in clients)

    assert statuses(40, 0) == [200] * 40
    assert statuses(10, 2_000_000) == [200] * 8 + [503] * 2


def test_replies_that_wait_for_slow_readers_share_a_limit(start):
    server = start("--workers", "1", "--max-reply-memory", "40MiB")
    request = raw("outer", outer_product(2048))  # Its reply has 16 MiB.
    slow = [server.connect(request) for _ in range(5)]
    for client in slow:
        client.recv(1, socket.MSG_PEEK)
    assert reply_on(server.connect(raw("outer", outer_product(2))))[0] == 200
    assert sorted(reply_on(client)[0] for client in slow) == [200, 200, 503, 503, 503]
    status, body = reply_on(server.connect(raw("outer", outer_product(4096))))
    assert status == 200 and len(body) > 64 << 20


def test_the_list_of_plugins_does_not_wait_for_a_hung_one(start, tmp_path):
    server = start("--workers", "1")
    shutil.copy(stretch_build("hang_loading"), tmp_path / "plugins/hung.so")
    reasons = []
    while "it is still being tried" not in reasons:
        reasons = [each["reason"] for each in server.ask("/plugins")[1]["skipped"]]
        assert not any("hung" in reason for reason in reasons)
    assert server.ask(route("stretch"), ONE)[0] == 200


def test_idle_connections_make_room_and_silent_ones_fail_no_health_check(start):
    server = start("--max-connections", "4")
    kept_alive = [server.connect(b"GET /v2 HTTP/1.1\r\n\r\n") for _ in range(4)]
    assert [reply_on(client)[0] for client in kept_alive] == [200] * 4
    assert server.ask(route("huber_loss"), HUBER)[0] == 200

    time.sleep(0.2)
    for _ in range(4):
        server.connect(b"POST /v2/mod")
    assert [server.ask(f"/v2/{path}")[0] for path in ("health/live", "health/ready", "models/outer/ready")] == [200] * 3
    assert server.ask(route("huber_loss"), HUBER)[0] == 503


def test_a_plugins_failure_is_the_servers_fault(start):
    server = start(plugin="fails_on_three")
    assert server.ask(route("stretch"), {"inputs": [tensor("x", [1, 2, 3])]})[0] == 500
    assert server.ask(route("stretch"), ONE)[0] == 200


@unsanitized
def test_wherever_memory_runs_out_the_answer_is_503(start):
    server = start("--workers", "2", "--threads", "1")
    size = 1_500_000
    long_list = raw("stretch", {"inputs": [tensor("x", [1] * size)]})
    json_reply = raw("outer", {"inputs": [tensor("a", [1] * 1000, [1000, 1]), tensor("b", [1] * 1000, [1, 1000])]})
    with concurrent.futures.ThreadPoolExecutor() as pool:  # Each thread takes its own heap at its first request.
        list(pool.map(lambda _: server.ask(route("huber_loss"), HUBER), range(40)))
    mapped = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[0]) * resource.getpagesize()
    seen = set()
    for spare in range(8, 160, 24):
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, (mapped + (spare << 20), resource.RLIM_INFINITY))
        for request in (long_list, json_reply, raw("outer", outer_product(5000))):
            with contextlib.closing(server.connect(request)) as client:
                seen.add(reply_on(client)[0])
    assert seen == {200, 503} and server.ask(route("huber_loss"), HUBER)[0] == 200


def test_null_is_nan_among_floats_alone(start):
    server = start()
    assert server.ask(route("stretch"), {"inputs": [tensor("x", [1, None])]})[1]["outputs"][0]["data"] == [2, "NaN"]
    query = [tensor("score", [1]), tensor("relevance", [1]), tensor("offsets", [0, None], datatype="INT64")]
    assert "expected an integer" in server.ask(route("query_rank_loss"), {"inputs": query})[1]["error"]


def test_undeclared_inputs_are_not_even_read(tmp_path):
    model = tmp_path / "tagger.safetensors"
    opdock("train", CONFIGS / "train/ner.json", "--data", f"train={CONFIGS}/train/data/ner.conll", "--output", model)
    others = [
        {"name": "mask", "datatype": "UINT8", "shape": [3], "parameters": {"binary_data_size": 3}},
        tensor("trace", ["x"], datatype="BYTES"),
        tensor("trace", [[1, 2], [3]], [7, 7, 7]),
    ]
    words = {"name": "Word", "datatype": "BYTES", "shape": [2], "parameters": {"binary_data_size": 14}}
    texts = struct.pack("<I2sI4s", 2, b"in", 4, b"Oslo")
    with Server(tmp_path, [model, CONFIGS / "huber_loss.json"]) as server:
        for name, inputs, binary in [("tagger", [words], texts), ("huber_loss", HUBER["inputs"], b"")]:
            replies = []
            for header, data in [({"inputs": inputs}, binary), ({"inputs": others + inputs}, b"abc" + binary)]:
                text = json.dumps(header).encode()
                replies.append(server.ask(route(name), text + data, {"Inference-Header-Content-Length": len(text)}))
            assert replies[0][0] == 200 and replies[1] == replies[0]

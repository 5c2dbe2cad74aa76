"""Functions under reloads, forks and the interpreter's end."""

import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import opdock
import opdock.torch
import pytest
import torch
from places import install

ONES = np.ones(2, np.float32)


@pytest.fixture
def host(tmp_path):
    install("v1_0_times_2", tmp_path / "plugins")
    return opdock.Host([tmp_path / "plugins"])


@pytest.mark.parametrize("build", ["renamed_port", "renamed_attribute", "another_default", "no_gradient"])
def test_a_function_takes_no_version_that_could_break_its_calls(host, tmp_path, build):
    on_arrays, on_tensors, events = host.op("stretch"), opdock.torch.op("stretch", host=host), []
    host.subscribe(events.append)
    install(build, tmp_path / "plugins")
    host.reload()
    x = torch.ones(2, requires_grad=True)
    on_tensors(X=x, pause_ms=0).sum().backward()
    assert on_arrays(X=ONES, pause_ms=0).tolist() == x.grad.tolist() == [2, 2]
    assert (on_arrays.version, on_tensors.version, host.op("stretch").version) == ("1.0.0", "1.0.0", "1.2.0")
    assert [event.kind for event in events] == ["loaded", "rejected"] and "stays in use" in events[1].message


def test_a_new_output_does_not_turn_a_result_into_a_tuple(host, tmp_path):
    on_arrays, on_tensors = host.op("stretch"), opdock.torch.op("stretch", host=host)
    install("another_output", tmp_path / "plugins")
    host.reload()
    assert on_arrays.version == on_tensors.version == "1.2.0"
    assert on_arrays(ONES).tolist() == on_tensors(torch.ones(2)).tolist() == [2, 2]
    assert on_arrays(ONES, outputs=["Count"]) == 2 and len(host.op("stretch")(ONES)) == 2


def test_each_kind_of_error_has_a_class(host, tmp_path):
    install("fails_on_three", tmp_path / "plugins")
    host.reload()
    (tmp_path / "bad.json").write_text("{")
    (tmp_path / "deep.json").write_text("[" * 100)
    for kind, action in {
        opdock.BadCallError: lambda: host.ops.huber_loss(ONES, ONES[:1]),
        opdock.BadDataError: lambda: host.ops.label_smooth_cross_entropy(ONES[None], [2]),
        opdock.BadFileError: lambda: host.load(tmp_path / "bad.json"),
        opdock.NotFoundError: lambda: host.op("nothing"),
        opdock.LimitError: lambda: host.load(tmp_path / "deep.json"),
        opdock.PluginError: lambda: host.ops.stretch(np.ones(3, np.float32)),
        opdock.DeviceError: lambda: host.load(tmp_path / "bad.json", "cuda:99"),
    }.items():
        with pytest.raises(opdock.Error) as raised:
            action()
        assert type(pickle.loads(pickle.dumps(raised.value))) is kind


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_inside_another_threads_listener_can_reload(host, tmp_path):
    inside, may_leave = threading.Event(), threading.Event()
    leave = host.subscribe(lambda _: (inside.set(), may_leave.wait(30)))
    install("v1_1_times_3", tmp_path / "plugins")
    reloading = threading.Thread(target=host.reload)
    reloading.start()
    assert inside.wait(30)
    if (child := os.fork()) == 0:
        try:
            threading.Timer(20, os._exit, [2]).start()
            leave()
            install("v1_0_times_7", tmp_path / "childs")
            (tmp_path / "plugins/plugin.so").unlink()
            host.add_plugins(tmp_path / "childs")
            host.watch()
            host.unwatch()
            os._exit(0 if host.op("stretch")(ONES)[0] == 7 else 1)
        finally:
            os._exit(3)
    status = os.waitpid(child, 0)[1]
    may_leave.set()
    reloading.join()
    assert status == 0


@pytest.mark.parametrize(
    "work",
    [
        "opdock.ops.huber_loss(large, large)",
        "opdock.ops.huber_loss([1.0] * 1000, [2.0] * 1000)",
        "opdock.ops.huber_loss(large[::2], large[::2])",
        "pipeline.run({'x': large})",
        "opdock.reload()",
    ],
)
def test_the_process_ends_cleanly_with_a_daemon_thread_in_a_call(work):
    script = f"""
import threading, time, numpy, opdock
large = numpy.ones(10**5, "f")
node = dict(op="huber_loss", inputs=dict(X="x", Y="x"), outputs=dict(Out="y"))
pipeline = opdock.load(dict(format=1, inputs=dict(x=dict(dtype="float32", shape=["N"])), nodes=[node], outputs=["y"]))
def work():
    while True:
        {work}
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    for _ in range(3):
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")

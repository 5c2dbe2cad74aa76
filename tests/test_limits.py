"""Input past a limit, and a machine that runs out of something."""

import json
import os
import resource
import struct
import subprocess
import time

import numpy as np
import pytest
from conftest import CONFIGS, PROGRAM, opdock, stretch_build, unsanitized, write_json
from safetensors.numpy import load_file, save_file
from training import SAMPLES, saved, train_words

pytestmark = unsanitized  # A sanitizer reserves terabytes.
GIB = 1 << 30
NPY_START = b"\x93NUMPY\x02\x00\xff\xff\xff\xff"
HUBER = CONFIGS / "huber_loss.json"


def capped(kind=resource.RLIMIT_AS, amount=2 * GIB):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}


def hollow(file, size, start=b""):
    os.truncate(saved(file, start), size)
    return file


def with_header(file, header):
    return saved(file, struct.pack("<Q", len(header)) + header.encode())


def run_on(inputs):
    return ["run", HUBER, "--inputs", inputs]


def with_many_symbols(file):
    elf = bytearray(stretch_build("v1_0_times_2").read_bytes())
    (first,), (count,) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<H", elf, 0x3C)
    symbols = next(at for at in range(first, first + 64 * count, 64) if elf[at + 4] == 11)
    struct.pack_into("<QQ", elf, symbols + 24, len(elf), 1 << 26)
    return hollow(file, len(elf) + (1 << 26), bytes(elf))


def empty_rows(folder):
    entry = {"dtype": "F32", "shape": [1 << 40, 0], "data_offsets": [0, 0]}
    config = json.loads(HUBER.read_text().replace('"N", 1', '"N", "M"'))
    inputs = with_header(folder / "in", json.dumps({"prediction": entry, "target": entry}))
    return ["run", write_json(folder / "p.json", config), "--inputs", inputs, "--output", folder / "out.json"]


CASES = {
    "an endless config": (lambda _: ["run", "/dev/zero"], "limit of 16 MiB"),
    "a deep config": (lambda at: ["run", saved(at / "p", "[" * 10**6)], "limit of 64 levels"),
    "a large JSON file": (lambda at: run_on(hollow(at / "in.json", 5 * GIB)), "limit of 64 MiB"),
    "many values": (lambda at: run_on(saved(at / "in.json", "[" + "0," * 30_000_000)), "values than the limit of"),
    "many lists": (lambda at: run_on(saved(at / "in.json", "[" + "[]," * 20_000_000)), "strings than the limit of"),
    "a header of many keys": (
        lambda at: run_on(with_header(at / "in", "{" + "".join(f'"{n}":0,' for n in range(5_000_000)))),
        "keys than the limit of",
    ),
    "a long key above many others": (
        lambda at: run_on(with_header(at / "in", json.dumps({"k" * 10**7: {"data_offsets": [0] * 10**6}}))),
        "the limit is 16",
    ),
    "a large header": (
        lambda at: run_on(hollow(at / "in", 5 * GIB, struct.pack("<Q", 4 * GIB) + b"{")),
        "the limit is 100000000",
    ),
    "a large .npy header": (
        lambda at: ["run", HUBER, "--input", f"target={hollow(at / 'in', 5 * GIB, NPY_START)}"],
        "the limit is 65536",
    ),
    "many empty rows": (empty_rows, "more empty lists than the limit of"),
    "a large plugin": (lambda at: ["check", hollow(at / "p.so", 5 * GIB)], "limit of 1 GiB"),
    "many symbols": (lambda at: ["check", with_many_symbols(at / "p.so")], "more entries than the limit of"),
    "a large data file": (lambda at: train_words("ner", at / "m", train=hollow(at / "in", 5 * GIB)), "limit of 1 GiB"),
    "endless data": (lambda at: train_words("ner", at / "m", train="/dev/zero"), "limit of 1 GiB"),
    "many cells": (
        lambda at: train_words(
            "wdbc", at / "m", train=saved(at / "in", "id,diagnosis" + ",a" * 998 + ("\n1" + "," * 999) * 270_000)
        ),
        "more cells than the limit of",
    ),
    "a large model": (
        lambda at: ["predict", hollow(at / "m", 5 * GIB, struct.pack("<Q", 4 * GIB) + b"{"), SAMPLES["ner"]],
        "the limit is 100000000",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_refusal_is_quick_and_names_the_limit(case, tmp_path):
    make_words, limit = CASES[case]
    words = make_words(tmp_path)
    start = time.monotonic()
    message = opdock(*words, status=1, **capped()).stderr
    assert limit in message and len(message) < 1000
    assert time.monotonic() - start < 60
    for file in tmp_path.iterdir():
        file.unlink()


def batch(file, rows):
    save_file({name: np.full((rows, 1), n, np.float32) for n, name in enumerate(("prediction", "target"))}, file)
    return file


def test_running_out_of_memory_leaves_the_earlier_output(tmp_path):
    header = json.dumps({"target": {"dtype": "F32", "shape": [GIB, 1], "data_offsets": [0, 4 * GIB]}})
    inputs, output = with_header(tmp_path / "in", header), saved(tmp_path / "out", "earlier")
    os.truncate(inputs, inputs.stat().st_size + 4 * GIB)
    assert "out of memory" in opdock(*run_on(inputs), "--output", output, status=1, **capped()).stderr
    assert output.read_text() == "earlier"


def test_running_out_of_disk_leaves_the_earlier_output(tmp_path):
    inputs, output = batch(tmp_path / "in", 1 << 24), saved(tmp_path / "out", "earlier")
    room = capped(resource.RLIMIT_FSIZE, 48 << 20)  # The plugins' private copies count too, and fit.
    message = opdock(*run_on(inputs), "--output", output, status=1, **room).stderr
    assert message == f"{output}: cannot write it: File too large\n"
    assert output.read_text() == "earlier" and sorted(tmp_path.iterdir()) == [inputs, output]


@pytest.mark.parametrize("words", [["list"], ["describe", "linear_chain_crf", "--json"], ["--help"]])
def test_a_closed_pipe_and_a_full_device_are_errors(words):
    reader, writer = os.pipe()
    os.close(reader)
    for output, cause in [(writer, "Broken pipe"), (os.open("/dev/full", os.O_WRONLY), "No space left")]:
        done = subprocess.run([PROGRAM, *words], stdout=output, stderr=subprocess.PIPE, text=True)
        os.close(output)
        assert done.returncode == 1 and cause in done.stderr


def test_a_run_makes_do_with_the_threads_that_start(tmp_path):
    opdock(*run_on(batch(tmp_path / "in", 1 << 20)), "--threads", "1024", "--output", tmp_path / "out", **capped())
    assert load_file(tmp_path / "out")["loss"] == 0.5


def test_a_server_says_when_its_workers_cannot_start():
    assert (
        "cannot start 1024 workers" in opdock("serve", HUBER, "--port=0", "--workers=1024", status=1, **capped()).stderr
    )

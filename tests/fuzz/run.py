"""Runs the libFuzzer targets of a build, each from its seeds and its earlier findings, on all cores."""

import argparse
import io
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

HERE = Path(__file__).resolve().parent
CONFIGS = HERE.parents[1] / "configs"
MODELS = sorted((HERE.parent / "formats").glob("model-*/*.safetensors"))
TARGETS = sorted(file.stem for file in (HERE / "targets").iterdir())


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def tensor_files():
    for dtype in ("<f4", ">f8", "f2", "i4", "i8", "?"):
        array = np.arange(6).reshape(2, 3).astype(dtype)
        yield b"0" + npy(array)
        yield b"0" + npy(array.T)
        yield b"1" + save({"a": array, "empty": array[:0]}, {"key": "value"})
    for choice in range(2, 9):
        yield b"%d[[1, 0], /* a comment */ [0, 1.0]]" % choice
    yield b'2[NaN, "Infinity", -Infinity, 1e-45]'


def config_of(model):
    with safe_open(model, "numpy") as content:
        return content.metadata()["pipeline"].encode()


def requests():
    def request(model, inputs, binary=b"", **more):
        listed = [dict(zip(("name", "datatype", "shape", "data", "parameters"), each, strict=False)) for each in inputs]
        return f"/v2/models/{model}/versions/1/infer\n{json.dumps({'inputs': listed} | more)}".encode() + binary

    yield from (b"/v2", b"/v2/health/ready", b"/metrics", b"/plugins", b"http://host/v2/models/%6eer?a=b")
    pair = [("prediction", "FP32", [1, 1], [[1]]), ("target", "FP32", [1, 1], [], {"binary_data_size": 4})]
    yield request(
        "huber_loss", pair, b"\0abcd", id="a", outputs=[{"name": "loss", "parameters": {"binary_data": True}}]
    )
    scores = [("Emission", "FP32", [2, 1], [1, "NaN"]), ("Transition", "FP32", [3, 1], [1, 2, 3])]
    yield request("linear_chain_crf", [*scores, ("Label", "INT64", [2, 1], [0, 0]), ("Offsets", "INT64", [2], [0, 2])])
    yield request("ner", [("word", "BYTES", [2], ["in", "Oslo"]), ("offsets", "INT32", [3], [0, 1, 2])])
    yield request("ner", [("word", "BYTES", [1], [], {"binary_data_size": 6})], b"\0\2\0\0\0in")
    yield request("items", [("item", "BYTES", [1], ["bias\ta\\:b:0.5"])])
    yield request("mq2008", [("1", "FP64", [2], [1, 2])], parameters={"binary_data_output": True})
    house = [("rooms", "INT32", [1], [4]), ("median_income", "FP16", [1], [2])]
    yield request("housing", [*house, ("ocean_proximity", "BYTES", [1], ["INLAND"])])


def seeds(target, build):
    pipelines = [
        *CONFIGS.glob("*.json"),
        *CONFIGS.glob("train/*.json"),
        HERE.parent / "formats/pipeline-1/pipeline.json",
    ]
    return {
        "data_files": lambda: (
            b"%c%d" % (ord("0") + choice, use) + model.with_suffix(".data").read_text().encode(encoding)
            for choice, model in enumerate(MODELS)
            for use, encoding in enumerate(["utf-8", "utf-8", "utf-8", "utf-16"])
        ),
        "elf": lambda: [(build / "test_plugins" / f"{name}.so").read_bytes() for name in ("static_tls", "openmp")],
        "kernels": lambda: (np.random.default_rng(seed).bytes(64) for seed in range(64)),
        "model": lambda: (b"%c" % (ord("0") + choice) + config_of(model) for choice, model in enumerate(MODELS)),
        "pipeline": lambda: (file.read_bytes() for file in pipelines),
        "request": requests,
        "tensor_files": tensor_files,
    }[target]()


def fuzz(target, build, corpus, *options):
    """Returns libFuzzer's exit status and log. New inputs go into `corpus`, and a finding beside it."""
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target, build)):
        (corpus / f"seed-{number}").write_bytes(seed)
    folders = [corpus, *HERE.glob(f"findings/{target}")]
    words = [build / "fuzz" / target, *folders, f"-artifact_prefix={corpus}-", "-timeout=30", *options]
    done = subprocess.run(words, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    return done.returncode, done.stderr


def main(build, targets, seconds):
    def passes(target):
        status, log = fuzz(target, build, build / "corpus" / target, f"-max_total_time={seconds}")
        print(target, log[-8000:] if status else re.findall("#.*DONE.*", log)[0], flush=True)
        return status == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, targets))) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--targets", nargs="+", default=TARGETS, choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    given = parser.parse_args()
    sys.exit(main(given.build, given.targets, given.seconds))

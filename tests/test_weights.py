"""Constants and trained models, from the command line and under a running server."""

import itertools
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import opdock, write_json
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from serving import Server
from training import RECIPES, SAMPLES, refusal, saved, train

SWAPS = 200


def scaling(folder, constants):
    config = {
        "format": 1,
        "inputs": {"x": {"dtype": "float32", "shape": ["N", 1]}},
        "constants": constants,
        "nodes": [{"op": "linear", "inputs": {"X": "x", "Weight": "w", "Bias": "b"}, "outputs": {"Out": "y"}}],
        "outputs": ["y"],
    }
    return write_json(folder / "p.json", config)


def weights(version):
    return {"w": np.full((1, 1), version, np.float32), "b": np.full(1, version, np.float32)}


def test_a_run_reads_both_formats_and_overwrites_neither(tmp_path):
    np.save(tmp_path / "w.npy", weights(3)["w"])
    save_file({"b": weights(2)["b"], "unused": np.zeros(2, np.uint8)}, tmp_path / "b.safetensors")
    pipeline = scaling(tmp_path, {"w": {"file": "w.npy"}, "b": {"file": "b.safetensors"}})
    run = ["run", pipeline, "--inputs", write_json(tmp_path / "x.json", {"x": [[10]]})]
    assert opdock(*run).stdout.split()[-1] == "32"
    assert "would be lost" in opdock(*run, "--output", tmp_path / "b.safetensors", status=1).stderr
    assert "is a constant" in opdock(*run, "--input", f"w={tmp_path / 'w.npy'}", status=1).stderr


def swap_under_load(ask, install):
    """`ask` checks that a reply is of one version, and gives its number."""
    is_over = threading.Event()

    def load():
        return [ask() for _ in itertools.takewhile(lambda _: not is_over.is_set(), itertools.count())]

    with ThreadPoolExecutor() as pool:
        seen = pool.submit(load)
        try:
            for version in range(2, SWAPS + 2):
                install(version)
                deadline = time.monotonic() + 30
                while ask() != version:
                    assert time.monotonic() < deadline
                    time.sleep(0.005)
        finally:
            is_over.set()
    assert seen.result() == sorted(seen.result()) and len(set(seen.result())) > SWAPS / 2


def test_weights_swap_under_load(tmp_path):
    live = tmp_path / "w.safetensors"
    save_file(weights(1), live)
    with Server(tmp_path, [scaling(tmp_path, {name: {"file": live.name} for name in "wb"})]) as server:

        def ask():
            x = {"name": "x", "datatype": "FP32", "shape": [1, 1], "data": [1000]}
            status, reply = server.ask("/v2/models/p/infer", {"inputs": [x]})
            assert status == 200, reply
            version, stray = divmod(reply["outputs"][0]["data"][0], 1001)
            assert stray == 0
            return version

        def install(version):
            save_file(weights(version), tmp_path / "next")
            shutil.copy(tmp_path / "next", live)

        swap_under_load(ask, install)
        assert "rejected" not in server.log.read_text()


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    model = tmp_path_factory.mktemp("regression") / "stackloss.safetensors"
    train("stackloss", model)
    return model


def rewrite(model, file, tensors=(), **metadata):
    with safe_open(model, "numpy") as content:
        save_file(load_file(model) | dict(tensors), file, content.metadata() | metadata)


def first_prediction(server):
    ports = server.ask("/v2/models/m")[1]["inputs"]
    status, reply = server.ask("/v2/models/m/infer", {"inputs": [port | {"shape": [1], "data": [1]} for port in ports]})
    assert status == 200, reply
    return reply["outputs"][0]["data"][0]


def test_a_model_swaps_under_load(regression, tmp_path):
    stored, live = load_file(regression), tmp_path / "m.safetensors"

    def install(version):
        changed = {
            name: 0 * each + version * ("bias" in name) for name, each in stored.items() if "parameters/" in name
        }
        rewrite(regression, tmp_path / "next", changed)
        shutil.copy(tmp_path / "next", live)

    install(1)
    with Server(tmp_path, [live]) as server:
        swap_under_load(lambda: first_prediction(server), install)


def test_a_bad_or_different_model_changes_nothing(regression, tmp_path):
    live = shutil.copy(regression, tmp_path / "m.safetensors")
    train("housing", tmp_path / "other")
    with Server(tmp_path, [live]) as server:
        before = first_prediction(server)
        saved(live, regression.read_bytes()[:-1])
        assert "rejected" in server.logged("cut short")
        shutil.copy(tmp_path / "other", live)
        assert "rejected" in server.logged("which requests do not have")
        assert first_prediction(server) == before


def test_a_retrained_tagger_brings_its_own_tags(tmp_path):
    live = tmp_path / "m.safetensors"
    train("ner", live)
    words = {"name": "word", "datatype": "BYTES", "shape": [2], "data": ["in", "Oslo"]}
    request = {"inputs": [words], "outputs": [{"name": "prediction"}, {"name": "spans"}]}
    with Server(tmp_path, [live]) as server:
        assert '"LOC"' in server.ask("/v2/models/m/infer", request)[1]["outputs"][1]["data"][0]
        train("ner", live, train=saved(tmp_path / "data", SAMPLES["ner"].read_text().replace("LOC", "CITY")))
        server.logged("swapped")
        tags, spans = server.ask("/v2/models/m/infer", request)[1]["outputs"]
        assert tags["data"] == ["O", "B-CITY"] and '"CITY"' in spans["data"][0]


def with_fixed_bias(folder):
    config = json.loads((RECIPES / "stackloss.json").read_text())
    del config["inputs"]["bias"], config["train"]["parameters"]["bias"]
    config["outputs"] = [config["loss"]]
    np.save(folder / "bias.npy", np.full(1, 17, np.float64))
    return write_json(folder / "stackloss.json", config | {"constants": {"bias": {"file": "bias.npy"}}})


def test_a_model_holds_its_constants(tmp_path):
    config = with_fixed_bias(tmp_path)
    assert "would be lost" in refusal(config, tmp_path / "bias.npy")
    train(config, tmp_path / "m")
    (tmp_path / "bias.npy").unlink()
    assert load_file(tmp_path / "m")["constants/bias"].tolist() == [17]
    assert opdock("predict", tmp_path / "m", SAMPLES["stackloss"]).stdout.count("\n") == 13


def test_a_model_cannot_name_another_file(regression, tmp_path):
    rewrite(regression, tmp_path / "m", pipeline=with_fixed_bias(tmp_path).read_text())
    assert "may name no other file" in opdock("predict", tmp_path / "m", SAMPLES["stackloss"], status=1).stderr

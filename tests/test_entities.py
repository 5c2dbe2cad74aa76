"""`opdock predict --spans`, and the same from the server."""

import itertools
import json

import numpy as np
import pytest
from conftest import ROOT, opdock
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from serving import Server
from training import RECIPES, SAMPLES, saved, train

STORED = ROOT / "tests/formats/model-1"


def span_lines(model, file):
    return [json.loads(line) for line in opdock("predict", model, file, "--spans").stdout.splitlines()]


@pytest.mark.parametrize("constrained", [False, True])
def test_each_probability_is_that_of_the_paths_with_the_entity(constrained, tmp_path):
    config = (RECIPES / "ner.json").read_text()
    if not constrained:
        config = config.replace('"Transition": "legal_transitions"', '"Transition": "transitions"')
    model = tmp_path / "model"
    train(saved(tmp_path / "c.json", config), model, train=saved(tmp_path / "t", "a B-X\nb I-X\nc O\n"))
    # With no weights, the scores are those of the moves alone. The tags are B-X, I-X and O.
    tensors = load_file(model)
    tensors["parameters/weights"] *= 0
    moves = tensors["parameters/transitions"] = np.float32([[0, 1, 0], [0, 0, 1], [0, 2, 0], [1, 0, 1], [1, 0, 0]])
    save_file(tensors, model, safe_open(model, "np").metadata())

    def weight(path):
        rows = [0, *(2 + tag for tag in path)]
        legal = not constrained or not {(0, 1), (4, 1)} & set(zip(rows, path, strict=False))
        return legal * np.exp(moves[1, path[-1]] + moves[rows[:-1], path].sum())

    (line,) = span_lines(model, saved(tmp_path / "new", '\n\n"hi\n</b>\né\nd\n'))
    assert (line["line"], line["tokens"]) == (3, ['"hi', "</b>", "é", "d"])
    paths = list(itertools.product(range(3), repeat=4))
    best = max(paths, key=weight)
    assert best == ((0, 1, 0, 1) if constrained else (1, 0, 1, 2))
    assert [(span["start"], span["end"]) for span in line["spans"]] == (
        [(0, 2), (2, 4)] if constrained else [(0, 1), (1, 3)]
    )
    for span in line["spans"]:
        start, end = span["start"], span["end"]
        holding = [path for path in paths if path[start:end] == best[start:end] and path[end : end + 1] != (1,)]
        assert span["type"] == "X"
        assert span["probability"] == pytest.approx(sum(map(weight, holding)) / sum(map(weight, paths)), rel=1e-5)


def test_a_model_of_the_first_release_has_them():
    lines = span_lines(STORED / "ner.safetensors", STORED / "ner.data")
    rows = [row.split() for row in (STORED / "ner.predicted").read_text().splitlines() if "-DOCSTART-" not in row]
    beginnings = [(row[0], row[-2][2:], float(row[-1])) for row in rows if row and row[-2].startswith("B-")]
    found = [
        (line["tokens"][span["start"]], span["type"], span["probability"]) for line in lines for span in line["spans"]
    ]
    assert [each[:2] for each in found] == [each[:2] for each in beginnings] != []
    assert all(0 < whole[2] <= first[2] for whole, first in zip(found, beginnings, strict=True))


def test_the_server_gives_them_on_request(tmp_path):
    model = tmp_path / "ner.safetensors"
    train("ner", model)
    lines = span_lines(model, SAMPLES["ner"])
    words = [word for line in lines for word in line["tokens"]]
    offsets = [0, *itertools.accumulate(len(line["tokens"]) for line in lines)]
    inputs = [
        {"name": "word", "datatype": "BYTES", "shape": [len(words)], "data": words},
        {"name": "offsets", "datatype": "INT64", "shape": [len(offsets)], "data": offsets},
    ]
    nothing = [{"name": "word", "datatype": "BYTES", "shape": [1], "data": ["the"]}]
    with Server(tmp_path, [model, STORED / "upos.safetensors"]) as server:

        def ask(name, given, *outputs):
            body = {"inputs": given, "outputs": [{"name": output} for output in outputs]}
            return server.ask(f"/v2/models/{name}/infer", body)

        assert [output["name"] for output in ask("ner", inputs)[1]["outputs"]] == ["prediction", "probability"]
        (spans,) = ask("ner", inputs, "spans")[1]["outputs"]
        assert [json.loads(text) for text in spans["data"]] == [line["spans"] for line in lines]
        assert ask("ner", nothing, "spans")[1]["outputs"][0]["data"] == ["[]"]
        status, reply = ask("upos", nothing, "spans")
        assert (status, "it has no spans" in reply["error"]) == (400, True)


def test_a_model_without_spans_says_so():
    refusal = opdock("predict", STORED / "wdbc.safetensors", STORED / "wdbc.data", "--spans", status=1).stderr
    assert 'it has no spans: those need a "class" with "spans": true' in refusal

import csv
import io
import itertools
import json

import numpy as np
import pytest
import tritonclient.http as triton
from conftest import opdock
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from serving import Server
from training import RECIPES, SAMPLES, saved, train


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    files = {name: tmp_path_factory.mktemp(name) / f"{name}.safetensors" for name in SAMPLES}
    for name, file in files.items():
        train(name, file)
    return files


def rewritten(model, file, tensors=None, **metadata):
    with safe_open(model, "numpy") as content:
        save_file(load_file(model) | (tensors or {}), file, content.metadata() | metadata)
    return file


def tagged(model, file):
    return [line.split("\t") for line in opdock("predict", model, file, "--probability").stdout.split("\n") if line]


def test_a_file_comes_back_as_it_was_with_a_column_more(models, tmp_path):
    text = "\ufeff-DOCSTART-\r\n\r\nin\r\nOslo\r\n\t\r\n#"
    done = opdock("predict", models["ner"], saved(tmp_path / "in", text), "--output", tmp_path / "out")
    assert (tmp_path / "out").read_bytes().decode() == "\ufeff-DOCSTART-\tO\r\n\r\nin\tO\r\nOslo\tB-LOC\r\n\t\r\n#\tO"
    assert "3 rows in 2 sequences" in done.stderr and "f1" not in done.stderr


def test_conllu_and_letor_stay_valid(models, tmp_path):
    text = SAMPLES["upos"].read_text()
    lines = opdock("predict", models["upos"], saved(tmp_path / "in", text.replace("NOUN", "_"))).stdout.splitlines()
    assert [line.split("\t")[:9] for line in lines] == [line.split("\t")[:9] for line in text.splitlines()]
    assert lines[3].endswith("\tPrediction=NOUN")
    ranked = opdock("predict", models["mq2008"], SAMPLES["mq2008"]).stdout
    assert [line.split(" prediction = ")[0] for line in ranked.splitlines()] == SAMPLES[
        "mq2008"
    ].read_text().splitlines()


def test_tags_are_legal_and_probabilities_are_their_marginals(models, tmp_path):
    tags = ["B-DAY", "B-LOC", "I-DAY", "I-LOC", "O"]
    tensors = load_file(models["ner"])
    moves = np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32)
    moves[:, 2:4] += 3
    changed = {"parameters/weights": 0 * tensors["parameters/weights"], "parameters/transitions": moves}
    rows = tagged(rewritten(models["ner"], tmp_path / "model", changed), saved(tmp_path / "in", "a\nb\nc\n"))

    weights = {
        path: np.exp(moves[0, path[0]] + sum(moves[2 + a, b] for a, b in itertools.pairwise(path)) + moves[1, path[2]])
        for path in itertools.product(range(5), repeat=3)
        if all(tags[b][0] != "I" or tags[a][1:] == tags[b][1:] for a, b in itertools.pairwise((4, *path)))
    }
    best = max(weights, key=weights.get)
    marginals = [sum(w for path, w in weights.items() if path[at] == best[at]) for at in range(3)]
    assert [row[1] for row in rows] == [tags[tag] for tag in best]
    np.testing.assert_allclose([float(row[2]) for row in rows], np.divide(marginals, sum(weights.values())), rtol=1e-5)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    data = saved(tmp_path / "in", 'id,diagnosis,radius\n@SUM(1),=1+1,-2\n"a,""b",+B,3\n')
    train("wdbc", tmp_path / "model", train=data)
    out = opdock("predict", tmp_path / "model", data).stdout
    assert list(csv.reader(io.StringIO(out)))[1:] == [["'@SUM(1)", "'=1+1", "-2", "'=1+1"], ['a,"b', "'+B", "3", "'+B"]]
    again = opdock("predict", tmp_path / "model", saved(tmp_path / "out", out), "--json")
    assert json.loads(again.stdout)["metrics"]["accuracy"] == 1


def test_a_bad_model_is_refused(models, tmp_path):
    model = models["ner"]
    for file, cause in [
        (saved(tmp_path / "short", model.read_bytes()[:-9]), "cut short"),
        (rewritten(model, tmp_path / "later", opdock_model_format="3"), "upgrade opdock"),
        (rewritten(model, tmp_path / "shape", {"parameters/weights": np.zeros((2, 5), np.float32)}), "damaged"),
        (RECIPES / "ner.json", "it is a config"),
    ]:
        message = opdock("predict", file, SAMPLES["ner"], status=1).stderr
        assert message.startswith(f"{file}: ") and cause in message


def test_a_model_cannot_name_plugins_to_load(models, tmp_path):
    config = json.loads((RECIPES / "ner.json").read_text()) | {"plugins": ["absent"]}
    stranger = rewritten(models["ner"], tmp_path / "model", pipeline=json.dumps(config))
    assert tagged(stranger, SAMPLES["ner"]) == tagged(models["ner"], SAMPLES["ner"])


@pytest.mark.parametrize("binary", [False, True])
def test_a_served_tagger_gives_what_predict_does(binary, models, tmp_path):
    rows = tagged(models["ner"], saved(tmp_path / "in", "to\nSão\nPaulo\n\non\nMonday\n"))
    words, offsets = triton.InferInput("word", [5], "BYTES"), triton.InferInput("offsets", [3], "INT64")
    words.set_data_from_numpy(np.array([row[0].encode() for row in rows], object), binary)
    offsets.set_data_from_numpy(np.array([0, 3, 5]), binary)
    outputs = [triton.InferRequestedOutput(name, binary) for name in ("prediction", "probability")]
    with (
        Server(tmp_path, [models["ner"]]) as server,
        triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client,
    ):
        assert [port["datatype"] for port in client.get_model_metadata("ner")["inputs"]] == ["BYTES", "INT64"]
        reply = client.infer("ner", [words, offsets], outputs=outputs)
    assert reply.as_numpy("prediction").astype(str).tolist() == [row[1] for row in rows]
    np.testing.assert_allclose(reply.as_numpy("probability"), [float(row[2]) for row in rows], rtol=1e-5)


def column(name, datatype, data):
    return {"name": name, "datatype": datatype, "shape": [len(data)], "data": data}


def test_a_served_tagger_warns_of_sentences_that_were_not_split(models, tmp_path):
    with Server(tmp_path, [models["ner"]]) as server:

        def warning_for(*texts):
            reply = server.ask("/v2/models/ner/infer", {"inputs": [column("word", "BYTES", texts)]})[1]
            return reply["parameters"].get("warning")

        assert warning_for("to", "Rio de Janeiro", "today") is None
        assert warning_for("The ferry leaves Oslo").startswith('row 0: "word" holds several words')
        assert warning_for("Hello", "Ida left Bergen", "It rained there").startswith("row 1: ")


def test_a_sparse_request_and_categories_with_spaces_get_no_warning(tmp_path):
    sparse, ranker = tmp_path / "sparse.safetensors", tmp_path / "ranker.safetensors"
    rows = saved(tmp_path / "rows", "1 qid:1 0:1 2:1\n0 qid:1 1:1\n")
    opdock("train", "mq2008", f"--data=train={rows}", "--output", sparse)
    table = saved(tmp_path / "table", "q,source,label\n1,New York Times,1\n1,Los Angeles Times,0\n")
    settings = ['data={"format":"csv","group":"q"}', 'feed.features={"numbers":[],"categories":["source"]}']
    opdock("train", "mq2008", f"--data=train={table}", "--output", ranker, *(f"--set={each}" for each in settings))
    requests = {"sparse": column("7", "FP32", [1]), "ranker": column("source", "BYTES", ["New York Times"])}
    with Server(tmp_path, [sparse, ranker]) as server:
        for name, given in requests.items():
            status, reply = server.ask(f"/v2/models/{name}/infer", {"inputs": [given]})
            assert status == 200 and "warning" not in reply["parameters"], reply


def test_a_served_table_model_takes_named_columns(models, tmp_path):
    file = saved(tmp_path / "in", "rooms,median_income,ocean_proximity\n4,2.5,ISLAND\n,7,INLAND\n")
    expected = [float(line.split(",")[-1]) for line in opdock("predict", models["housing"], file).stdout.split()[1:]]
    inputs = [
        column("Rooms", "FP32", [4, "NaN"]),
        column("median_income", "BYTES", ["2.5", "7"]),
        column("ocean_proximity", "BYTES", ["ISLAND", "INLAND"]),
    ]
    with Server(tmp_path, [models["housing"], models["ner"], RECIPES.parent / "huber_loss.json"]) as server:
        reply = server.ask("/v2/models/housing/infer", {"inputs": inputs})[1]
        assert reply["outputs"][0]["data"] == pytest.approx(expected, rel=1e-9)
        for name, bad, cause in [
            ("housing", inputs[:2], 'no column "ocean_proximity"'),
            ("housing", [*inputs[1:], column("rooms", "INT32", [1])], '"rooms" has 1 rows'),
            ("housing", [*inputs[1:], column("rooms", "BYTES", ["1", "x"])], 'row 1: "rooms" is "x"'),
            ("ner", [column("word", "BYTES", ["a"]), column("offsets", "INT32", [0, 2])], "offsets must"),
            ("ner", [column("word", "BYTES", ["a"]) | {"shape": [2]}], "it has 1 texts"),
            ("huber_loss", [column("target", "BYTES", ["a"])], "takes only numbers"),
        ]:
            status, reply = server.ask(f"/v2/models/{name}/infer", {"inputs": bad})
            assert status == 400 and cause in reply["error"], reply

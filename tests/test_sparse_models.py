"""Sparse data, and models with few weights."""

import json
import re

import numpy as np
import pytest
from conftest import call, opdock
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from serving import Server
from training import SAMPLES, edited, refusal, saved, train, train_words

QUERIES = re.sub(" #.*", "", SAMPLES["mq2008"].read_text())


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.safetensors"


def described(model, strongest=10**6):
    return json.loads(opdock("describe", model, "--json", "--strongest", strongest).stdout)


def format_of(model):
    with safe_open(model, "numpy") as content:
        return content.metadata()["opdock_model_format"]


def test_sparse_and_dense_reading_reach_one_optimum(model, tmp_path):
    dense = train("mq2008", model, "--set=feed.features.except=[]")
    dense_tensors = load_file(model)
    assert train("mq2008", model)["objective"] == pytest.approx(dense["objective"], rel=1e-12)
    assert format_of(model) == "1" and load_file(model).keys() == dense_tensors.keys()
    for name, tensor in load_file(model).items():
        np.testing.assert_allclose(tensor, dense_tensors[name], rtol=1e-6)

    far = saved(tmp_path / "far", re.sub(r" (\d):", r" \g<1>00000000:", QUERIES))
    assert train("mq2008", model, train=far)["objective"] == pytest.approx(dense["objective"], rel=1e-12)
    assert format_of(model) == "2" and model.stat().st_size < 4000
    assert "the limit is 9997, unless" in refusal("mq2008", model, "--set=feed.features.standardise=true", train=far)
    request = {"inputs": [{"name": "200000000", "datatype": "FP64", "shape": [1], "data": [3]}]}
    (weight,) = (each["weight"] for each in described(model)["features"] if each["feature"] == "200000000")
    with Server(tmp_path, [model]) as server:
        assert server.ask("/v2/models/model/infer", request)[1]["outputs"][0]["data"] == pytest.approx([3 * weight])


def test_an_op_with_no_sparse_form_gets_a_matrix(model, tmp_path):
    config = json.loads(edited("mq2008", tmp_path).read_text())
    config["nodes"][0]["inputs"]["X"] = "same"
    config["nodes"].insert(0, {"op": "scale", "inputs": {"X": "features"}, "outputs": {"Out": "same"}})
    scaled = train(saved(tmp_path / "mq2008.json", json.dumps(config)), model)
    assert scaled["objective"] == pytest.approx(train("mq2008", model)["objective"], rel=1e-12)


@pytest.mark.parametrize("suffix", [".query", ".group"])
def test_the_queries_sizes_may_lie_beside_the_data(suffix, model, tmp_path):
    queries = re.findall("qid:(\\S+)", QUERIES)
    data = saved(tmp_path / "rank.train", re.sub(" qid:\\S+", "", QUERIES))
    sizes = saved(tmp_path / f"rank.train{suffix}", "".join(f"{queries.count(q)}\r\n" for q in dict.fromkeys(queries)))
    assert train("mq2008", model, train=data)["data"] == train("mq2008", model)["data"]
    saved(tmp_path / "rank.train.weight", "1\n")
    assert "weight is not read" in opdock(*train_words("mq2008", model, train=data)).stderr
    saved(sizes, "3\n")
    assert f"{sizes}: its queries have 3 rows in all" in refusal("mq2008", model, train=data)


def test_l1_reaches_the_optimum_of_the_elastic_net(model, tmp_path):
    draw = np.random.default_rng(0)
    x = draw.normal(size=(60, 12))
    y = x[:, :4] @ [3, -2, 1, 0.5] + draw.normal(size=60)
    target = SAMPLES["stackloss"].read_text().split(",")[0]
    np.savetxt(
        data := tmp_path / "data", np.c_[y, x], delimiter=",", header=",".join([target, *"abcdefghijkl"]), comments=""
    )
    config = edited("stackloss", tmp_path)
    config = saved(config, config.read_text().replace("3.28275", "1e9"))  # Huber's loss is then half the square.
    train(config, model, "--set=parameters.weights.l1=15", "--set=parameters.weights.l2=2", train=data)

    weights = np.zeros(12)
    for each in described(model)["features"]:
        weights[ord(each["feature"]) - ord("a")] = each["weight"]
    slopes = x.T @ (x @ weights + load_file(model)["parameters/bias"] - y) + 2 * weights
    is_zero = weights == 0
    assert 3 < is_zero.sum() < 10 and abs(slopes[is_zero]).max() < 15
    np.testing.assert_allclose(slopes[~is_zero], -15 * np.sign(weights[~is_zero]), atol=1e-4)


@pytest.mark.parametrize("optimiser", ["adagrad", "lbfgs"])
@pytest.mark.parametrize("name", ["ner", "crfsuite"])
def test_zero_weights_are_left_out_of_the_file(name, optimiser, model):
    more = {"epochs": 100, "rate": 1} if optimiser == "adagrad" else {}
    method = "--set=optimiser=" + json.dumps({"method": optimiser} | more)
    train(name, model, method)
    whole, size = described(model)["parameters"]["weights"], model.stat().st_size
    report = train(name, model, method, "--set=parameters.weights.l1=0.6")
    few = described(model)["parameters"]["weights"]
    assert 0 < few["nonzero"] < 0.8 * whole["nonzero"] and few["shape"][0] < whole["shape"][0]
    assert model.stat().st_size < size and format_of(model) == "2"
    assert json.loads(opdock("predict", model, SAMPLES[name], "--json").stdout) == report["data"]["train"]


@pytest.mark.parametrize("name", ["ner", "crfsuite", "mq2008"])
def test_a_model_may_have_no_weight_left(name, model):
    train(name, model, '--set=optimiser={"method":"lbfgs"}', "--set=parameters.weights.l1=1e6")
    assert described(model)["features"] == []
    assert opdock("predict", model, SAMPLES[name]).stdout


def test_stored_positions_are_checked(model):
    train("crfsuite", model)
    with safe_open(model, "numpy") as content:
        metadata, tensors = content.metadata(), load_file(model)
    tensors["nonzeros/weights/positions"][0] = 10**6
    save_file(tensors, model, metadata)
    assert "do not fit its shape" in opdock("describe", model, status=1).stderr


@pytest.mark.parametrize("optimiser", ["adagrad", "lbfgs"])
def test_counts_choose_the_weights(optimiser, model, tmp_path):
    data = saved(tmp_path / "data", "a B-X\nb O\na B-X\n\na O\nc O\n")

    def weights(*settings):
        words = ['feed.features.templates=["word[0]"]', f'optimiser={{"method":"{optimiser}"}}', *settings]
        train("ner", model, *(f"--set={each}" for each in words), train=data)
        facts = described(model)
        features = {(each["feature"][-1], each["class"]) for each in facts["features"]}
        return features, {(each["from"], each["to"]) for each in facts["transitions"]}

    assert weights("feed.features.least_count=2")[0] == {("a", "B-X"), ("a", "O")}
    assert weights("parameters.weights.only_seen=true")[0] == {("a", "B-X"), ("a", "O"), ("b", "O"), ("c", "O")}
    assert weights("parameters.weights.least_sum=2")[0] == {("a", "B-X")}
    moves = weights("parameters.transitions.only_seen=true", "parameters.transitions.ends=false")[1]
    assert moves == {("B-X", "O"), ("O", "B-X"), ("O", "O")}


def test_stopping_early_is_a_warning(model):
    assert "before it had converged" in opdock(*train_words("wdbc", model, "--set=optimiser.iterations=2")).stderr
    assert "warning" not in opdock(*train_words("wdbc", model)).stderr


def test_a_preset_is_found_in_an_installation(prefix, model, tmp_path):
    words = ["--data", f"train={SAMPLES['ner']}", "--output", model]
    call(prefix / "bin/opdock", "train", "ner", *words, cwd=tmp_path)
    text = opdock("describe", model, "--strongest=1").stdout
    assert re.search(
        r"Reads +word, from conll files\nPredicts +tag, among B-DAY.*Strongest transitions\n.* -> ", text, re.S
    )
    assert 'did you mean "ner"' in opdock("train", "nerr", *words, status=1).stderr
    assert (
        'train.optimiser: unknown key "epoch"'
        in opdock("train", "ner", *words, "--set=optimiser.epoch=1", status=1).stderr
    )


def test_describe_refuses_a_flag_that_it_would_ignore(model):
    train("ner", model)
    assert "--version: it is for an op" in opdock("describe", model, "--version=1", status=2).stderr
    assert "--strongest: it is for a model" in opdock("describe", "huber_loss", "--strongest=3", status=2).stderr


def test_a_model_predicts_without_the_plugin_of_its_loss(model):
    train("stackloss", model, '--set=metrics=["loss","rmse"]')
    before = opdock("predict", model, SAMPLES["stackloss"]).stdout
    with safe_open(model, "numpy") as content:
        metadata = content.metadata()
    save_file(load_file(model), model, metadata | {"pipeline": metadata["pipeline"].replace("huber_loss", "absent")})
    done = opdock("predict", model, SAMPLES["stackloss"])
    assert done.stdout == before and "rmse" in done.stderr and "loss " not in done.stderr.partition("rows")[2]

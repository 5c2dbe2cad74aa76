import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM, opdock, write_json
from safetensors.numpy import load_file
from training import RECIPES, SAMPLES, edited, refusal, saved, train, train_words

DATA = Path(os.environ.get("OPDOCK_DATA", ""))
needs_data = pytest.mark.skipif("OPDOCK_DATA" not in os.environ, reason="OPDOCK_DATA is not set")
ENDLESS = {"method": "adagrad", "epochs": 10**9, "patience": 10**9}


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.safetensors"


def test_every_config_has_a_sample():
    assert {file.stem for file in RECIPES.glob("*.json")} == set(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_predict_reproduces_the_report(name, model):
    report = train(name, model, train=SAMPLES[name], test=SAMPLES[name])
    assert json.loads(opdock("predict", model, SAMPLES[name], "--json").stdout) == report["data"]["test"]
    metrics = report["data"]["test"]["metrics"]
    assert metrics.get("accuracy", 1) > 0.9 and metrics.get("map", 1) > 0.7


def test_lbfgs_reaches_the_optimum_of_ridge_regression(tmp_path, model):
    config = edited("stackloss", tmp_path, parameters={"weights": {"shape": [2, 1], "l2": 30}, "bias": {"shape": [1]}})
    report = train(saved(config, config.read_text().replace("3.28275", "1e9")), model)
    table = np.loadtxt(SAMPLES["stackloss"], delimiter=",", skiprows=1)
    x, y = np.c_[table[:, 1:], np.ones(len(table))], table[:, 0]
    best = np.linalg.solve(x.T @ x + np.diag([30, 30, 0]), x.T @ y)
    tensors = load_file(model)
    np.testing.assert_allclose([*tensors["parameters/weights"][:, 0], *tensors["parameters/bias"]], best, rtol=1e-6)
    errors = x @ best - y
    assert report["objective"] == pytest.approx(errors @ errors / 2 + 15 * best[:2] @ best[:2], rel=1e-10)
    assert report["data"]["train"]["metrics"] == pytest.approx({"rmse": errors.std(), "mae": abs(errors).mean()})


def test_each_column_of_a_wide_table_keeps_its_place_and_scale(tmp_path, model):
    rng = np.random.default_rng(0)
    numbers, kinds = rng.normal(size=(300, 70)) * np.arange(1, 71), rng.integers(2, size=300)
    x = np.c_[(numbers - numbers.mean(0)) / numbers.std(0), np.eye(2)[kinds]]
    y = x @ np.arange(72)
    header = ",".join([*(f"x{column}" for column in range(70)), "kind", "y"])
    np.savetxt(data := tmp_path / "wide.csv", np.c_[numbers, kinds, y], "%.17g", ",", header=header, comments="")
    features = {"numbers": "rest", "categories": ["kind"], "standardise": True}
    parameters = {"weights": {"shape": [72, 1], "l2": 30}, "bias": {"shape": [1]}}
    config = edited(
        "stackloss", tmp_path, feed={"features": features, "target": {"target": "y"}}, parameters=parameters
    )
    train(saved(config, config.read_text().replace("3.28275", "1e9")), model, train=data)
    x = np.c_[x, np.ones(300)]
    best = np.linalg.solve(x.T @ x + np.diag([30] * 72 + [0]), x.T @ y)
    np.testing.assert_allclose(load_file(model)["parameters/weights"][:, 0], best[:72], atol=1e-3)


def test_the_loss_metric_is_the_pipelines_own_and_picks_the_model(tmp_path, model):
    config = edited("stackloss", tmp_path, metrics=["loss", "rmse"])
    report = train(config, model, train=SAMPLES["stackloss"], dev=SAMPLES["stackloss"])
    dev = report["data"]["dev"]
    assert report["objective"] == pytest.approx(train(config, tmp_path / "other")["objective"])
    assert dev["metrics"]["loss"] == pytest.approx(report["objective"] / dev["rows"])
    assert json.loads(opdock("predict", model, SAMPLES["stackloss"], "--json").stdout)["metrics"] == dev["metrics"]


@pytest.mark.parametrize("name", ["conll2000", "wdbc"])
def test_both_optimisers_minimise_one_objective(name, tmp_path, model):
    exact = train(edited(name, tmp_path, optimiser={"method": "lbfgs"}), model)
    in_batches = train(edited(name, tmp_path, optimiser={"method": "adagrad", "epochs": 300, "batch": 2}), model)
    assert exact["ending"] == "converged"
    assert in_batches["objective"] == pytest.approx(exact["objective"], rel=1e-3)


def test_a_seed_fixes_the_model_at_any_thread_count(model):
    def model_with(*words):
        train("ner", model, *words)
        return model.read_bytes()

    assert model_with("--threads=1") == model_with("--threads=3") != model_with("--seed=1")


def test_dev_stops_early_and_the_best_model_is_kept(tmp_path, model):
    swapped = SAMPLES["wdbc"].read_text().translate(str.maketrans("MB", "BM"))
    config = edited("wdbc", tmp_path, metrics=["log_loss"], optimiser={"method": "adagrad", "epochs": 50})
    report = train(config, model, train=SAMPLES["wdbc"], dev=saved(tmp_path / "dev.csv", swapped))
    assert (report["ending"], report["steps"], report["kept_step"]) == ("stopped_early", 4, 1)
    assert json.loads(opdock("predict", model, tmp_path / "dev.csv", "--json").stdout) == report["data"]["dev"]
    train(edited("wdbc", tmp_path, optimiser={"method": "adagrad", "epochs": 1}), tmp_path / "one")
    np.testing.assert_array_equal(*(load_file(file)["parameters/weights"] for file in (model, tmp_path / "one")))


def test_ctrl_c_saves_the_model(tmp_path, model):
    words = train_words(edited("ner", tmp_path, optimiser=ENDLESS), model, "--json")
    with subprocess.Popen([PROGRAM, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("epoch 1/1000000000, objective ")
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, report["ending"]) == (0, "interrupted")
    assert json.loads(opdock("predict", model, SAMPLES["ner"], "--json").stdout) == report["data"]["train"]


def test_a_terminal_gets_a_bar(model):
    screen, terminal = pty.openpty()
    subprocess.run([PROGRAM, *train_words("ner", model)], stderr=terminal, check=True)
    assert os.read(screen, 1000).startswith(b"\r\033[K[----------------] epoch 0/")
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"l2"', '"l3"', 'train.parameters.weights: unknown key "l3"'),
        ('["features", 1]', '["feature", 1]', 'did you mean "features"'),
        ('"accuracy"', '"f1"', 'train.metrics[0]: f1 needs a "class" with "spans": true'),
        ('"sum"', '"mean"', "training needs a sum"),
        ('"lbfgs"', '"sgd"', "train.optimiser.method"),
        ('{"probabilities": "probabilities"}', '{"probabilities": "loss"}', "which is the label"),
        ('"diagnosis"', '"diagnoses"', 'did you mean "diagnosis"'),
    ],
)
def test_a_bad_config_is_named_and_the_earlier_model_survives(old, new, cause, tmp_path, model):
    config = saved(tmp_path / "wdbc.json", (RECIPES / "wdbc.json").read_text().replace(old, new))
    assert cause in refusal(config, saved(model, "earlier"))
    assert model.read_text() == "earlier"


def test_bad_arguments_are_refused_before_the_work(tmp_path):
    config = edited("ner", tmp_path, optimiser=ENDLESS)
    assert "No such file or directory" in refusal(config, tmp_path / "absent" / "model")
    assert "would be lost" in refusal(config, config)
    assert "train=FILE" in opdock(*train_words(config, "m", test=SAMPLES["ner"]), status=2).stderr
    plain = write_json(tmp_path / "ner.json", json.loads((RECIPES.parent / "huber_loss.json").read_text()))
    assert '"train"' in refusal(plain, tmp_path / "model")


@needs_data
@pytest.mark.parametrize(
    ("name", "rows", "objective", "accuracy"), [("wdbc", 569, 37.75895, 0.98770), ("digits", 1797, 1158.583, 0.98943)]
)
def test_published_classifiers(name, rows, objective, accuracy, model):
    report = train(name, model, train=DATA / "tables" / f"{name}.csv")
    score = report["data"]["train"]
    assert (score["rows"], round(score["metrics"]["accuracy"], 5)) == (rows, accuracy)
    assert report["objective"] == pytest.approx(objective, rel=1e-6)


@needs_data
def test_published_regressions(model):
    train("stackloss", model, train=DATA / "tables/stackloss.csv")
    tensors = load_file(model)
    np.testing.assert_allclose(tensors["parameters/weights"][:, 0], [0.82938, 0.92609, -0.12785], atol=1e-5)
    np.testing.assert_allclose(tensors["parameters/bias"], -41.0265, atol=1e-4)
    score = train("housing", model, train=DATA / "tables/housing.csv")["data"]["train"]
    assert (score["rows"], score["counts"]) == (20640, {"empty_cells": 207})


@needs_data
@pytest.mark.parametrize(
    ("name", "files", "counts", "metric", "least"),
    [
        ("mq2008", "mq2008/{}.txt", [9630, 471, 2874, 156], "map", 0.4528),
        ("conll2000", "conll2000/{}.txt", [211727, 8936, 47377, 2012], "f1", 0.936),
        ("ner", "wnut17/{}.conll", [62730, 3394, 23394, 1287], "f1", 0.13),
        ("upos", "ud-wolof/{}.conllu", [23561, 1188, 10403, 470], "accuracy", 0.92),
    ],
)
def test_public_sequences(name, files, counts, metric, least, model):
    splits = {split: DATA / files.format(split) for split in ("train", "test")}
    report = train(name, model, **splits)
    assert [report["data"][split][count] for split in splits for count in ("rows", "sequences")] == counts
    assert report["data"]["test"]["metrics"][metric] >= least
    assert json.loads(opdock("predict", model, splits["test"], "--json").stdout) == report["data"]["test"]
    assert name != "mq2008" or report["objective"] == pytest.approx(22277.06, rel=1e-6)

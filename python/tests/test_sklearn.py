"""opdock.sklearn.CRF beside sklearn-crfsuite."""

import _thread
import pickle
import random
import signal
import subprocess
import threading
import time

import numpy as np
import opdock
import pytest
from frameworks import require
from opdock._installation import PROGRAM

ours, theirs = require("opdock.sklearn"), require("sklearn_crfsuite")
selection, exceptions = require("sklearn.model_selection"), require("sklearn.exceptions")


def tagged(count, seed=0):
    """Every kind of feature, in sequences whose labels depend on them and on each other."""
    draw, x, y = random.Random(seed), [], []
    for _ in range(count):
        x.append([])
        y.append([])
        for _ in range(draw.randrange(1, 9)):
            word = draw.randrange(40)
            label = (
                "1.0"
                if y[-1][-1:] == ["1"]
                else draw.choice(["O", "1", "É", ["O", "1", "É"][word % 3]] + ["O"] * (word % 2))
            )
            y[-1].append(label)
            near = {"odd": word % 2 == 1, "kinds": [f"k{word % 3}", f"m{word % 5}"]}
            x[-1].append(
                {"word": f"w:{word}", "size": np.float32(draw.gauss(len(label) - 1.2, 1)), "near": near, "bias": 1}
            )
    return x, y


X, Y = tagged(150)
TIGHT = {"delta": 1e-9, "epsilon": 1e-7}


@pytest.fixture(scope="module")
def fitted():
    return ours.CRF(c1=0.1, c2=0.1).fit(X, Y)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"c1": 0.7, "c2": 0.3, "all_possible_transitions": True},
        {"all_possible_states": True, "c2": 0.3, "min_freq": -1e9},
        {"min_freq": 4, "all_possible_states": True, "all_possible_transitions": True},
    ],
)
def test_it_learns_what_crfsuite_does(settings):
    got, want = (each.CRF(**settings, **TIGHT).fit(X, Y) for each in (ours, theirs))
    assert got.training_log_.last_iteration["loss"] == pytest.approx(
        want.training_log_.last_iteration["loss"], rel=1e-5
    )
    assert got.classes_ == want.classes_
    for name in ("state_features_", "transition_features_"):
        mine, other = getattr(got, name), getattr(want, name)
        assert max(abs(mine.get(key, 0) - other.get(key, 0)) for key in mine | other) < 0.03
        assert len(mine) == pytest.approx(len(other), rel=0.03)
    new = tagged(30, seed=1)[0]
    assert got.score(new, want.predict(new)) > 0.98
    for mine, other in zip(got.predict_marginals_single(new[0]), want.predict_marginals_single(new[0]), strict=True):
        assert mine == pytest.approx(other, abs=0.01) and list(mine) == list(other)


def test_lists_of_names_are_items_and_empty_sequences_stay():
    x, y = [[["a", "b"], ("c",)], [], [{"b"}, []]], [["A", "B"], [], ["A", "B"]]
    crf = ours.CRF(c2=0.01).fit((iter(each) for each in x), y)
    assert crf.predict(x).tolist() == y and crf.predict([]).tolist() == [] and crf.predict_single([]) == []
    assert [len(each) for each in crf.predict_marginals(x)] == [2, 0, 2]
    assert sorted(crf.attributes_) == ["a", "b", "c"]
    assert ours.CRF().fit([[{}]], [["only"]]).predict_single([["new"]]) == ["only"]


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([[{"a": 1}, {"a": None}]], [["A", "B"]], 'sequence 0, item 1: the feature "a" is of the type NoneType'),
        ([[{"a": float("nan")}]], [["A"]], 'the feature "a" is nan'),
        ([[{1: 1}]], [["A"]], "must be a string"),
        ([[{"a\0": 1}]], [["A"]], "holds a NUL"),
        ([["Ida", "left"]], [["A", "B"]], "must be a dict of features"),
        ([[{"a": 1}]], [["A", "B"]], "sequence 0 has 1 items, but 2 labels"),
        ([[{"a": 1}]], [[0]], "list of strings"),
        ([[{"a": 1}]], [], "X has 1 sequences, but y has 0"),
        ([], [], "no rows"),
    ],
)
def test_bad_data_is_named(x, y, cause):
    with pytest.raises((opdock.Error, ValueError, TypeError), match=cause):
        ours.CRF().fit(x, y)


def test_words_are_not_taken_for_items(fitted):
    with pytest.raises(opdock.BadDataError, match="must be a dict of features"):
        fitted.predict([["Ida", "left"]])
    with pytest.raises(opdock.BadCallError, match="list of sentences"):
        fitted.predict(X[0])


@pytest.mark.parametrize(
    ("settings", "nearest"),
    [
        ({"algorithm": "pa"}, "'lbfgs'"),
        ({"c": 1}, "c2"),
        ({"linesearch": "Backtracking"}, "max_linesearch"),
        ({"c1": -1}, "c1 must"),
    ],
)
def test_what_cannot_be_honoured_names_the_nearest_thing(settings, nearest):
    with pytest.raises(ValueError, match=nearest):
        ours.CRF(**settings).fit(X, Y)


def test_it_takes_every_argument_of_the_original():
    assert ours.CRF().get_params() == theirs.CRF().get_params() | {"n_jobs": None}


def test_a_search_in_other_processes():
    scoring = require("sklearn.metrics").make_scorer(ours.metrics.flat_f1_score, average="weighted")
    search = selection.GridSearchCV(ours.CRF(), {"c1": [0.1, 1e4]}, cv=2, n_jobs=2, scoring=scoring).fit(X, Y)
    assert search.best_params_ == {"c1": 0.1}
    assert ours.scorers.flat_accuracy(search, X, Y) == search.best_estimator_.score(X, Y)


def test_its_metrics_are_the_originals(fitted):
    original, predicted = require("sklearn_crfsuite.metrics"), fitted.predict(X)
    for name, options in {
        "flat_classification_report": {"labels": ["O", "1"], "digits": 3},
        "flat_fbeta_score": {"beta": 2, "average": "macro"},
        "flat_precision_score": {"average": "macro"},
        "flat_recall_score": {"average": "macro"},
        "sequence_accuracy_score": {},
    }.items():
        assert getattr(ours.metrics, name)(Y, predicted, **options) == getattr(original, name)(Y, predicted, **options)
    assert ours.scorers.sequence_accuracy(fitted, X, Y) == original.sequence_accuracy_score(Y, predicted)


def test_only_attributes_with_a_weight_are_counted():
    crf = ours.CRF(c1=0.5, c2=0).fit([[{"a": 1, "rare": 1e-3}], [{"b": 1}]] * 9, [["A"], ["B"]] * 9)
    assert (sorted(crf.attributes_), crf.num_attributes_) == (["a", "b"], 2)


def test_a_doubt_about_the_data_is_no_warning_about_convergence():
    with pytest.warns(opdock.TrainingWarning, match="scale it down"):
        ours.CRF().fit([[{"n": 1e6}], [{"b": 1}]], [["A"], ["B"]])


def test_pickles_and_files_hold_the_whole_model(fitted, tmp_path):
    fitted.model_.save(file := tmp_path / "model")
    assert fitted.size_ == file.stat().st_size
    for copy in (pickle.loads(pickle.dumps(fitted)), ours.CRF(model_filename=file)):
        assert copy.state_features_ == fitted.state_features_ and copy.predict(X).tolist() == fitted.predict(X).tolist()
    with pytest.raises(exceptions.NotFittedError):
        ours.CRF().predict(X)
    theirs.CRF(model_filename=str(tmp_path / "theirs")).fit(X, Y)
    with pytest.raises(opdock.BadFileError, match="model of CRFsuite"):
        ours.CRF(model_filename=tmp_path / "theirs").predict(X)


def test_the_command_trains_the_same_model(tmp_path):
    items = [[{"bias": 1, f"w{at % 3}": at / 4} for at in range(len(each))] for each in Y]
    lines = (
        "".join(
            label + "".join(f"\t{k}:{v}" for k, v in item.items()) + "\n" for item, label in zip(*pair, strict=True)
        )
        for pair in zip(items, Y, strict=True)
    )
    (tmp_path / "data").write_text("\n".join(lines))
    subprocess.run([PROGRAM, "train", "crfsuite", "--data=train=data", "--output=model"], cwd=tmp_path, check=True)
    crf = ours.CRF(n_jobs=1).fit(items, Y)
    assert ours.CRF(model_filename=tmp_path / "model").state_features_ == crf.state_features_


def test_progress_and_a_warning(capsys):
    with pytest.warns(exceptions.ConvergenceWarning, match="max_iterations"):
        crf = ours.CRF(max_iterations=3, verbose=True).fit(X, Y, *tagged(5))
    assert capsys.readouterr().err.count("objective") == len(crf.training_log_.iterations) == 3
    assert crf.model_.report["data"]["test"]["metrics"]["accuracy"] == pytest.approx(crf.score(*tagged(5)))


def test_another_thread_runs_meanwhile_and_can_interrupt():
    a_minute_or_more = {"optimiser": {"method": "adagrad", "epochs": 300_000}}
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    threading.Timer(0.5, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        opdock.train("crfsuite", {"item": X, "label": Y}, settings=a_minute_or_more)
    signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - start < 10

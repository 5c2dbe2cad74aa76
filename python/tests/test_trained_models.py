"""opdock.train and opdock.load_model, beside the command."""

import json
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opdock
import pytest
from frameworks import require
from opdock._installation import PREFIX, PROGRAM

pandas = require("pandas")
SAMPLES = PREFIX / "share/opdock/configs/train/data"
TOKENS = [
    [tuple(line.split("\t")) for line in each.splitlines()]
    for each in (SAMPLES / "ner.conll").read_text().strip().split("\n\n")
]
WORDS, TAGS = ([[token[at] for token in each] for each in TOKENS] for at in (0, 1))


def command(*words):
    return subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def tagger():
    return opdock.train("ner", SAMPLES / "ner.conll")


def test_every_form_of_the_data_gives_the_commands_model(tmp_path):
    command("train", "ner", f"--data=train={SAMPLES / 'ner.conll'}", "--output", tmp_path / "wanted")
    records = [
        {"id": 7, "tokens": words, "ner_tags": tags, "spans": [[0]] * 99}
        for words, tags in zip(WORDS, TAGS, strict=True)
    ]
    for data in (str(SAMPLES / "ner.conll"), TOKENS, {"word": WORDS, "tag": TAGS}, records, pandas.DataFrame(records)):
        opdock.train("ner", data).save(tmp_path / "got")
        assert (tmp_path / "got").read_bytes() == (tmp_path / "wanted").read_bytes()


def test_a_tagger_gives_what_the_command_does(tagger, tmp_path):
    tagger.save(tmp_path / "model")
    model, given = opdock.load_model(tmp_path / "model"), [WORDS[1], [], WORDS[3]]
    (tmp_path / "in").write_text("\n\n".join(map("\n".join, given)))
    rows = [
        line.split("\t")
        for line in command("predict", tmp_path / "model", tmp_path / "in", "--probability").split("\n")
        if line
    ]
    assert model.predict(given) == model.predict({"tokens": given}) == [TAGS[1], [], TAGS[3]]
    assert model.predict(TOKENS) == TAGS
    np.testing.assert_allclose(
        np.concatenate(model.marginals(given)).max(1), [float(row[2]) for row in rows], rtol=1e-5
    )
    lines = [
        json.loads(line)["spans"]
        for line in command("predict", tmp_path / "model", tmp_path / "in", "--spans").splitlines()
    ]
    first, empty, last = model.spans(given)
    wanted = [each | {"probability": pytest.approx(each["probability"], rel=1e-5)} for each in lines[0] + lines[1]]
    assert not empty and [each._asdict() for each in first + last] == wanted
    assert model.describe(3) == json.loads(command("describe", tmp_path / "model", "--strongest=3", "--json"))
    assert (model.columns, model.report, tagger.report["steps"]) == (["word"], None, 15)


def test_threads_and_pickles(tagger):
    copy = pickle.loads(pickle.dumps(tagger))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(copy.spans, [WORDS] * 20)) == [tagger.spans(WORDS)] * 20
    assert copy.report == tagger.report


def test_a_table_with_empty_cells_and_categories():
    frame = pandas.read_csv(SAMPLES / "housing.csv")
    model, from_file = opdock.train("housing", frame, test=frame), opdock.train("housing", SAMPLES / "housing.csv")
    assert model.report["data"]["test"] == from_file.report["data"]["train"]
    assert model.predict(frame.convert_dtypes()) == model.predict(frame.to_dict("records")) == from_file.predict(frame)
    with pytest.raises(opdock.BadCallError, match="predicts a number"):
        model.marginals(frame)


def test_an_array_has_the_models_columns_and_a_config_may_be_a_dict():
    frame = pandas.read_csv(SAMPLES / "wdbc.csv")
    model = opdock.train(
        json.loads((SAMPLES.parent / "wdbc.json").read_text()), frame, settings={"parameters.weights.l2": np.float32(2)}
    )
    assert model.predict(frame[model.columns].to_numpy()) == model.predict(frame)
    np.testing.assert_allclose(model.marginals(frame).sum(1), 1)
    assert np.take(model.classes, model.marginals(frame).argmax(1)).tolist() == model.predict(frame)


def test_a_ranker_takes_numbered_columns():
    model = opdock.train("mq2008", {"label": [1, 0, 0, 2], "qid": [5, 5, 6, 6], 1: [1, 0, 0, 1], 70_000: [0, 1, 1, 0]})
    better, worse = model.predict({1: [1, 0], 70_000: [0, 1]})
    assert better == pytest.approx(-worse) and better > 0.1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("Ida left", "list of sentences"),
        (["Ida", "left"], "list of sentences"),
        ({"word": "Ida"}, "must be a list"),
        ({"text": [["Ida"]], "more": [["a"]]}, 'it has no "word"'),
        ({"tokens": ["Ida left", "Lan sang"]}, "list"),
        ([[{"word": "Ida"}]], "every token must be"),
    ],
)
def test_what_is_not_sentences_of_tokens_is_refused(tagger, data, cause):
    with pytest.raises(opdock.Error, match=cause):
        tagger.predict(data)


def test_labels_of_another_length_are_named():
    with pytest.raises(opdock.BadDataError, match="its sentence 1 has 1 entries, and that has 2 in 'word'"):
        opdock.train("ner", {"word": [["a"], ["b", "c"]], "tag": [["O"], ["B-X"]]})


def test_warnings_reach_python():
    with pytest.warns(opdock.TrainingWarning, match="the train data: row 1 .* cannot follow"):
        opdock.train(
            "ner", [[("a", "O"), ("b", "I-X"), ("c", "O"), ("d", "B-X"), ("e", "B-X"), ("f", "O"), ("g", "B-X")]]
        )


def test_a_sentence_that_was_not_split_is_a_warning(recwarn):
    model = opdock.train("ner", SAMPLES / "ner.conll")
    model.predict([["to", "New York City"], ["Oslo"]])
    assert not recwarn
    with pytest.warns(opdock.TrainingWarning, match="split each sentence into its tokens"):
        model.predict([["The ferry leaves Oslo"]])


def test_a_feature_that_would_stall_training_is_a_warning():
    table = {"x": [1, 2, 3], "time": [1.7e9, 1.8e9, 1.75e9], "STACKLOSS": [5, 10, 15]}
    with pytest.warns(opdock.TrainingWarning, match='"time" reaches 1.8e\\+09'):
        opdock.train("stackloss", table)


def test_other_forms_of_a_data_frame(tagger):
    frame = pandas.read_csv(SAMPLES / "housing.csv").assign(large=lambda rows: rows["rooms"] > 5)
    model = opdock.train(
        "housing", frame.assign(notes=[["a"]] * len(frame)), settings={"feed.features.except": ["notes"]}
    )
    assert "large" in model.columns
    assert (
        model.predict(frame.to_dict())
        == model.predict(frame.assign(notes=[["a"]] * len(frame)))
        == model.predict(frame)
    )
    assert tagger.predict(pandas.Series(WORDS)) == TAGS
    assert tagger.predict({"languages": [["en"] * 99] * len(WORDS), "tokens": list(map(pandas.Series, WORDS))}) == TAGS


def test_a_ranker_refuses_what_has_no_feature_numbers():
    model, sparse = opdock.train("mq2008", SAMPLES / "mq2008.txt"), require("scipy.sparse")
    for data in ({"f1": [1, 2]}, [[0.5, 1, 0], [1, 0, 0]], sparse.eye(3).tocsr()):
        with pytest.raises(opdock.Error, match="feature"):
            model.predict(data)
    with pytest.warns(opdock.TrainingWarning, match="from 0 to 2, but the model's from 1 to 3"):
        model.predict(pandas.DataFrame(np.eye(3)))

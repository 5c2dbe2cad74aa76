"""A file whose numbers could mean something else gets a warning, and a user's own notes stay."""

import json

import pytest
from conftest import opdock
from training import saved, train, train_words


@pytest.mark.parametrize(
    ("cells", "warns"),
    [(["950", "1,250"], True), (["950", "1.250"], True), (["9,5", "1,250"], False), (["0,950", "1"], False)],
)
def test_a_mark_that_could_part_thousands(tmp_path, cells, warns):
    file = saved(tmp_path / "rows.csv", f"STACKLOSS;AIRFLOW\n1;{cells[0]}\n2;{cells[1]}\n")
    for words in (train_words("stackloss", tmp_path / "model", train=file), ["predict", tmp_path / "model", file]):
        assert (f'line 3: "AIRFLOW" is {cells[1]}, which is read as a fraction' in opdock(*words).stderr) == warns


def features_from(start, folder, more=""):
    rows = f"1 qid:1 {start}:2 {start + 1}:1{more}\n0 qid:1 {start}:1 {start + 1}:3\n"
    return saved(folder / f"from-{start}.txt", rows)


@pytest.mark.parametrize("trained", [0, 1])
def test_features_that_are_numbered_from_another_start(tmp_path, trained):
    train("mq2008", tmp_path / "model", train=features_from(trained, tmp_path))
    for start, more, unread in [(1 - trained, "", 2), (trained, " 7:1", 1), (trained, "", None)]:
        done = opdock("predict", tmp_path / "model", features_from(start, tmp_path, more), "--json")
        assert json.loads(done.stdout)["counts"].get("unread_features") == unread
        assert ("number both from the same start" in done.stderr) == (start != trained)


def test_a_users_own_probability_stays_in_misc(tmp_path):
    train("upos", tmp_path / "model")
    file = saved(tmp_path / "in.conllu", "1\txay\txay\tNOUN\t_\t_\t0\troot\t_\tProbability=high\n\n")
    for _ in range(2):
        saved(file, opdock("predict", tmp_path / "model", file, "--probability").stdout)
        assert "\tProbability=high|Prediction=" in file.read_text() and file.read_text().count("Probability") == 2

"""One class or category, however it is written; and predictions, written as the training file's labels were."""

import json
import unicodedata

import numpy as np
import pytest
from conftest import ROOT, opdock, write_json
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from training import RECIPES, csv_tagger, edited, refusal, saved, train, train_words

WORDS = ["Ida", "met", "Jo", "Ann", "Lee", "Al", "in", "New", "York"]
SCHEMES = {
    "BIO": "B-P O B-P I-P I-P B-P O B-L I-L",
    "IOB1": "I-P O I-P I-P I-P B-P O I-L I-L",
    "BIOES": "S-P O B-P I-P E-P S-P O B-L E-L",
    "BILOU": "U-P O B-P I-P L-P U-P O B-L L-L",
    "BMES": "S-P O B-P M-P E-P S-P O B-L E-L",
    "IOE2": "E-P O I-P I-P E-P E-P O I-L E-L",
    "IOE1": "I-P O I-P I-P E-P I-P O I-L I-L",
    "spelt otherwise": "s_P o b_P i_P e_P s_P o b_L e_L",
}


def conll(words, tags):
    return "".join(f"{word} {tag}\n" for word, tag in zip(words, tags.split(), strict=True))


def last_column(model, file, separator=None):
    return [line.split(separator)[-1] for line in opdock("predict", model, file).stdout.splitlines() if line]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_predictions_come_in_the_training_files_scheme(scheme, tmp_path):
    report = train("ner", tmp_path / "model", train=saved(tmp_path / "train", conll(WORDS, SCHEMES[scheme])))
    assert report["data"]["train"]["counts"] == {}
    assert last_column(tmp_path / "model", saved(tmp_path / "new", "\n".join(WORDS))) == SCHEMES[scheme].split()


def test_a_span_that_begins_inside_is_mended_and_named(tmp_path):
    data = saved(tmp_path / "train", conll(WORDS, SCHEMES["BIO"]) + "\nin O\nYork I-L\n\nYork I-L\n")
    done = opdock(*train_words("ner", tmp_path / "model", "--json", train=data))
    assert 'line 12 (sequence 2, step 2): "I-L" cannot follow "O", so it is read as "B-L"' in done.stderr
    assert json.loads(done.stdout)["data"]["train"]["counts"] == {"mended_tags": 2}


@pytest.mark.parametrize("method", ["lbfgs", "adagrad"])
def test_an_infinite_loss_is_traced_to_its_line(method, tmp_path):
    """With no epsilon and no sigmoid, weights of zero rule out the class M."""
    config = json.loads((RECIPES / "wdbc.json").read_text())
    config["nodes"] = [
        {"op": "linear", "inputs": {"X": "features", "Weight": "weights", "Bias": "bias"}, "outputs": {"Out": "p"}},
        {
            "op": "log_loss",
            "attrs": {"epsilon": 0, "reduction": "sum"},
            "inputs": {"Predicted": "p", "Labels": "classes"},
            "outputs": {"Loss": "loss"},
        },
    ]
    config["outputs"] = ["loss"]
    config["train"] |= {"predict": {"probabilities": "p"}, "optimiser": {"method": method}, "metrics": ["accuracy"]}
    config["train"]["data"]["group"] = "id"
    data = saved(tmp_path / "train", "id,diagnosis,radius\n1,M,1\n1,M,2\n1,B,3\n")
    message = refusal(write_json(tmp_path / "config.json", config), tmp_path / "model", train=data)
    assert 'from line 2 of the training data on (sequence 1, step 1), where "M" starts the sequence' in message


def classifier(folder, **data):
    feed = {"features": {"numbers": ["1"]}, "classes": {"class": "label"}}
    return edited("wdbc", folder, data=data, feed=feed)


@pytest.mark.parametrize(
    ("form", "rows", "ones", "others"),
    [
        ("svmlight", "{} 1:{}\n", ["+1", "1", "1.0", "1e0", "01"], ["-1", "-1.0"]),
        ("csv", "{},{}\n", ["+1", "1", "1.00"], ["0", "0.0"]),
        ("csv", "{},{}\n", ["é", "e\u0301"], ["no"]),
    ],
)
def test_a_class_may_be_written_in_several_ways(form, rows, ones, others, tmp_path):
    def file(name, labels):
        header = "label,1\n" * (form == "csv")
        return saved(tmp_path / name, header + "".join(rows.format(each, 2 if each in ones else -2) for each in labels))

    for known in (ones + others, [ones[0], others[0]]):
        splits = {"train": file("train", known), "test": file("test", ones + others)}
        test = train(classifier(tmp_path, format=form), tmp_path / "model", **splits)["data"]["test"]
        assert (test["metrics"]["accuracy"], test["counts"]) == (1, {})
    assert set(last_column(tmp_path / "model", splits["test"], " " if form == "svmlight" else ",")) - {
        "prediction"
    } == {
        ones[0],
        others[0],
    }


def test_codes_that_only_look_like_one_number_stay_apart(tmp_path):
    for a, b in [("1.1", "1.10"), ("7", "007")]:
        data = saved(tmp_path / "train", f"label,1\n{a},2\n{b},-2\n")
        train(classifier(tmp_path, format="csv"), tmp_path / "model", train=data)
        assert last_column(tmp_path / "model", data, ",")[1:] == [a, b]


def homes(folder, name, *places):
    rows = "".join(f"{place},{1 + index % 2},4,{1000 * (1 + index % 2)}\n" for index, place in enumerate(places))
    return saved(folder / name, "ocean_proximity,median_income,rooms,median_house_value\n" + rows)


def test_a_category_is_one_in_any_unicode_form(tmp_path):
    plain = homes(tmp_path, "plain", "são", "ab", "são", "ab", "2", "x²", "2", "x2")
    mixed = homes(tmp_path, "mixed", "são", "ab", "SA\u0303O", "\uff21\uff22", "2", "x²", "2.0", "x2")
    for file in (plain, mixed):
        train("housing", file.with_suffix(".model"), train=file)
    assert plain.with_suffix(".model").read_bytes() == mixed.with_suffix(".model").read_bytes()
    assert b"x\xc2\xb2\0" in plain.with_suffix(".model").read_bytes()


def test_a_word_and_a_column_name_are_one_in_any_unicode_form(tmp_path):
    text = "sentence,word,tag\n1,São,B-LOC\n1,Sao,O\n"
    for form in ("NFC", "NFD"):
        train(csv_tagger(tmp_path), tmp_path / form, train=saved(tmp_path / "data", unicodedata.normalize(form, text)))
    assert (tmp_path / "NFC").read_bytes() == (tmp_path / "NFD").read_bytes()
    config = edited("wdbc", tmp_path, feed={"features": {"numbers": ["área"]}, "classes": {"class": "label"}})
    assert train(config, tmp_path / "model", train=saved(tmp_path / "data", "label,a\u0301rea\na,1\nb,2\n"))


def with_word_replaced(model, file, tensor, old, new):
    tensors = load_file(model)
    assert len(old.encode()) == len(new.encode()) and old.encode() in tensors[tensor].tobytes()
    tensors[tensor] = np.frombuffer(tensors[tensor].tobytes().replace(old.encode(), new.encode()), np.int32)
    with safe_open(model, "numpy") as content:
        save_file(tensors, file, content.metadata())
    return file


def test_a_first_release_model_keeps_the_forms_that_it_learnt(tmp_path):
    stored = ROOT / "tests/formats/model-1"

    def probabilities(model, word):
        return opdock("predict", model, saved(tmp_path / "in", word), "--probability").stdout.split()[1:]

    assert probabilities(stored / "ner.safetensors", "Sa\u0303o") == probabilities(stored / "ner.safetensors", "São")
    decomposed = with_word_replaced(
        stored / "ner.safetensors", tmp_path / "m", "feed/features/features", "Oslo", "Oa\u0303"
    )
    assert probabilities(decomposed, "Oa\u0303") != probabilities(decomposed, "Oã")

    def price(model, place):
        return last_column(model, homes(tmp_path, "in", place), ",")[1]

    old = stored / "housing.safetensors"
    decomposed = with_word_replaced(old, tmp_path / "m", "feed/features/categories/0", "island", "isla\u0303")
    assert price(old, "island") == price(decomposed, "isla\u0303") == price(decomposed, "islã") != price(old, "moon")

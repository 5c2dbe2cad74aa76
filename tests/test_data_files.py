import re
import unicodedata

import numpy as np
import pytest
from conftest import opdock
from safetensors.numpy import load
from training import SAMPLES, csv_tagger, edited, refusal, saved, train

FOR_ALL = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n\n", "\n\n\n\n") + "\n\n",
}
VARIANTS = {
    "ner": {
        "white separators": lambda text: text.replace("\n\n", "\n \t\n"),
        "documents": lambda text: "-DOCSTART- -X- O O\n\n" + text.replace("\n\n", "\n-DOCSTART-\n", 1),
        "spaces": lambda text: text.replace("\t", "  "),
        "more columns": lambda text: text.replace("\t", "\tNN\t"),
        "comments": lambda text: "# newdoc id = a\n" + text.replace("\n\n", "\n\n# id 7 domain=en\n#note\n"),
        "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    },
    "upos": {
        "no comments or ranges": lambda text: re.sub(r"(?m)^(#|2-3).*\n", "", text),
        "empty node": lambda text: text.replace("2\tpours", "1.1\tgap" + "\t_" * 8 + "\n2\tpours"),
    },
    "mq2008": {"comments": lambda text: "# queries\n" + re.sub(" #.*", "", text).replace(" ", "\t")},
    "crfsuite": {
        "values of 1": lambda text: text.replace("\tbias", "\tbias:1.0\t"),
        "spaces": lambda text: text.replace("\n", " \n"),
    },
    "housing": {
        "tabs": lambda text: text.replace(",", "\t"),
        "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
        "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
        "title": lambda text: "Homes, by ocean_proximity\n\n" + text,
        "empty rows": lambda text: text.replace("\n", "\n,,,\n"),
        "letter case": lambda text: text.replace("ocean_proximity,median_house", "Ocean_Proximity,MEDIAN_HOUSE"),
        "a category's case": lambda text: text.replace("INLAND", "Inland", 1),
        "NA": lambda text: text.replace(",,", ",NA,"),
    },
}


def model_from(name, content, folder, *words):
    train(name, folder / "model", *words, train=saved(folder / "data", content))
    return (folder / "model").read_bytes()


@pytest.mark.parametrize("name", VARIANTS)
def test_files_as_people_save_them_give_the_clean_model(name, tmp_path):
    text = SAMPLES[name].read_text()
    clean = model_from(name, text, tmp_path)
    for variant, change in (FOR_ALL | VARIANTS[name]).items():
        assert change(text) != text and model_from(name, change(text), tmp_path) == clean, variant


@pytest.mark.parametrize("encoding", ["latin1", "utf-16"])
def test_another_encoding_needs_its_flag(encoding, tmp_path):
    text = SAMPLES["ner"].read_text()
    clean = model_from("ner", text, tmp_path)
    assert model_from("ner", text.encode(encoding), tmp_path, "--encoding", encoding) == clean
    line = text[: text.index("ã")].count("\n") + 1 if encoding == "latin1" else 1
    assert re.search(f"line {line}: .*--encoding", refusal("ner", tmp_path / "model", train=tmp_path / "data"))


def test_nothing_is_passed_over_in_silence(tmp_path):
    test = saved(tmp_path / "test", "-DOCSTART-\n\n#\tO\nNew York\tB-CITY\n")
    score = train("ner", tmp_path / "model", train=SAMPLES["ner"], test=test)["data"]["test"]
    assert (score["rows"], score["counts"]) == (2, {"document_starts": 1, "unseen_labels": 1})
    assert score["spans"]["by_type"]["CITY"]["gold"] == 1
    assert train("housing", tmp_path / "model")["data"]["train"]["counts"] == {"empty_cells": 1}


def test_a_group_column_makes_queries(tmp_path):
    rows = re.sub(r" (qid|\d):", ",", re.sub(" #.*", "", SAMPLES["mq2008"].read_text()))
    config = edited("mq2008", tmp_path, data={"format": "csv", "group": "query"})
    from_csv = train(config, tmp_path / "model", train=saved(tmp_path / "data", "label,query,a,b,c\n" + rows))
    assert from_csv["data"] == train("mq2008", tmp_path / "model")["data"]


def test_another_scheme_gives_the_same_weights(tmp_path):
    text = SAMPLES["ner"].read_text()
    bio, iob1 = (load(model_from("ner", each, tmp_path)) for each in (text, text.replace("B-", "I-")))
    assert [name for name in bio if not np.array_equal(bio[name], iob1[name])] == ["feed/tags/scheme"]


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ('1\t"\tO\n1\tIda\tB-PER\n1\t"\tO\n', 3),
        ('1\t"We\tO\n\n1\tIda\tB-PER\n1\tleft"\tO\n', 3),
        ('1\t"\tO\n1\tIda\tB-PER\n', 2),
        ('1\t"New\nYork"\tB-LOC\n1\t"a\tb"\tO\n', 2),
    ],
)
def test_a_quotation_mark_in_a_file_with_tabs_loses_no_row(rows, count, tmp_path):
    data = saved(tmp_path / "data", "sentence\tword\ttag\n" + rows)
    assert train(csv_tagger(tmp_path), tmp_path / "model", train=data)["data"]["train"]["rows"] == count


def test_quotation_marks_that_may_be_tokens_between_commas_are_refused(tmp_path):
    data = saved(tmp_path / "data", 'sentence,word,tag\n1,",O\n1,Ida,B-PER\n1,",O\n2,Oslo,B-LOC\n')
    assert 'lines 2 to 4: they are rows if " is a token' in refusal(
        csv_tagger(tmp_path), tmp_path / "model", train=data
    )


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    train("ner", model := tmp_path_factory.mktemp("tagger") / "model")
    return model


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Ida left Oslo .\n", "running text"),
        ("Ida left\nLan sang\n", "running text"),
        ("I SAW NASA\n\nWE MET HIM\n", "running text"),
        ("Ida left Oslo\t7\nLan sang a song\t8\n", "running text"),
        ("我住在北京。\n他来了。\n", "running text"),
        ("Ida left Oslo .\nLan sang\n", "one token a line"),
        ('{"tokens":"Ida left"}\n', '"tokens" is no list'),
        ('{"text":"Ida left"}\n', 'it has no "word"'),
        ('["Ida", "left"]\n', "one whole object on each line"),
        ('[\n"Ida",\n"left"\n]\n', "one whole object on each line"),
        ("word,tag\nIda,B-PER\n,,O\n", "looks like CSV"),
        ("1\tIda\t_\tPROPN" + "\t_" * 6 + "\n", "looks like CoNLL-U"),
    ],
)
def test_a_tagger_refuses_what_is_no_conll(tagger, content, cause, tmp_path):
    assert cause in opdock("predict", tagger, saved(tmp_path / "in", content), status=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        "Ida NNP\nleft VBD\n",
        "Ida ida PROPN\nleft leave VERB\n",
        "Oslo NNP I-NP B-CITY\n",
        "Ida\tida\nleft\tleave\n",
        "Ida _\nleft _\n",
        "{\n[1]\n",
        ",\n,\n",
        "".join(f"word{number} lemma\n" for number in range(30)),
    ],
)
def test_a_tagger_takes_columns_that_it_does_not_read(tagger, content, tmp_path):
    assert len(opdock("predict", tagger, saved(tmp_path / "in", content)).stdout.splitlines()) == content.count("\n")


HEADER = "id,diagnosis,radius\n"
WORD = "\tw\t_\tX" + "\t_" * 6 + "\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ner", "", "it has no rows"),
        ("ner", "a O\nNew York B-LOC\n", "line 2: it has 3 columns, but line 1 has 2"),
        ("ner", "a\nb\n", 'line 1: it has 1 column, and that leaves none for "tag"'),
        ("ner", "a O\nb LOC\n", 'line 2: the tag "LOC"'),
        pytest.param("ner", "a" * 2**21, "line 1: it is longer than the limit of 1 MiB", id="long line"),
        ("upos", f"1{WORD}1{WORD}", 'line 2: its ID is "1", but 2 comes next; a blank line'),
        ("mq2008", "1 qid:1 1:2\n0 qid:2 1:2\n0 qid:1 1:3\n", 'line 3: "qid" is "1", as on line 1'),
        ("mq2008", "1 qid:1 1:2 1:3\n", 'line 1: it has "1" twice'),
        ("mq2008", "1 qid:1 9999999999:2\n", "line 1: it has feature 9999999999, and the limit is"),
        ("mq2008", "1 1:2\n0 1:3\n", "the rows are in no groups"),
        ("wdbc", HEADER + "1,M,2\n2,B\n", "line 3: it has 2 cells, but the header on line 1 has 3"),
        ("wdbc", HEADER + "1,M,2\n2,B,big\n", 'line 3: "radius" is "big", which is no number'),
        ("wdbc", HEADER + "1,M,2\n2,B,n/a\n", 'add "missing": ["n/a"]'),
        ("wdbc", HEADER + '1,M,2\n2,B,"1,234"\n', "parts the thousands, save the file without it"),
        ("wdbc", HEADER + "1,M,2\n2,B,12 345.6\n", "parts the thousands, save the file without it"),
        ("wdbc", HEADER + '1,M,2\n2,B,"0,125"\n', "decimal mark as a point"),
        ("wdbc", HEADER + "1,M,2\n2,B,$5.5\n", "no unit or currency sign"),
        ("wdbc", HEADER + "1,M,2\n2,B,-inf\n", "must be finite"),
        ("mq2008", "high qid:1 1:2\n", 'feed the column as a "class"'),
        ("mq2008", "1 qid:1 1:NaN\n", 'line 1: "1" is "NaN", which is no number; if it marks an empty cell'),
        ("mq2008", "1 qid:1 1:\n", 'line 1: "1" is empty'),
        ("ner", "a x O\n\n# O\n", "line 3: it has 2 columns"),
        ("ner", '{"tokens":["a"],"ner_tags":[0]}', "line 1: its tags are numbers; name them in order"),
        ("ner", '{"tokens":["a"],"ner_tags":["O"],"labels":["O"]}', '"keys": {"tag": "ner_tags"}'),
        ("ner", '{"tokens":["a"],"tags":["O"]}\n{"tokens":["a"],"tags":[]}', 'line 2: "tokens" has 1 entries'),
        ("crfsuite", "O\ta\nB\ttime=10:am\n", 'line 2: "time=10:am" has no number after its colon'),
        ("crfsuite", "Ida B-PER\n", "line 1: it has no tab"),
        ("wdbc", HEADER + "1,M,2\n2,B,\n", 'line 3: "radius" is empty'),
        ("wdbc", HEADER + "1,M,2\n2,,3\n", 'line 3: the label "diagnosis" is empty'),
        ("wdbc", HEADER + '1,"M,2\n2,B,3\n', "line 2: a quote opens a cell"),
        ("wdbc", HEADER + "1,M,2\n2,B,3\n3,C,4\n", "the data has 3 classes"),
        ("wdbc", "id;diagnosis;radius\n1;M;2,5\n2;B;1.000\n", "either could part the thousands"),
        (
            "wdbc",
            "id;diagnosis;radius;area\n1;M;2,5;1.200\n2;B;3;4\n",
            'line 2: "area" is 1.200, and the file has decimal commas',
        ),
    ],
)
def test_a_bad_file_is_named(name, content, cause, tmp_path):
    assert cause in refusal(name, tmp_path / "model", train=saved(tmp_path / "data", content))
    assert not (tmp_path / "model").exists()

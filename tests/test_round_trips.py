"""`opdock predict` gives the user's own bytes back. Each format has a seeded generator, with its additions' pattern."""

import csv
import io
import json
import random
import re

import pytest
from conftest import PROGRAM, call
from training import SAMPLES, csv_tagger, saved, train

SEEDS = range(12)
TOKENS = [
    "Oslo",
    "in",
    "-",
    "--",
    "+",
    "=",
    "@",
    "@ida",
    "-LRB-",
    "-5",
    "+1,5",
    "-2.5%",
    "#",
    "'s",
    "é",
    "e\u0301",
    "007",
]
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(1)", "-cmd|x!A0"]
ENCODINGS = [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"), ("gb18030", "")]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name in ("ner", "upos", "mq2008"):
        train(name, folder / name)
    train(csv_tagger(folder), folder / "csv", train=saved(folder / "data", "sentence,word,tag\n1,Oslo,B-LOC\n1,in,O\n"))
    return folder


def padded(rng, text):
    return rng.choice(["", "", " "]) + text + rng.choice(["", "", " ", "  "])


def conll(rng):
    separator, columns = rng.choice([" ", "\t", "  "]), rng.randint(1, 3)
    lines = []
    for _ in range(rng.randint(1, 4)):
        lines += rng.choice([[], [separator.join(["-DOCSTART-", "-X-", "O"][:columns]), ""]])
        for _ in range(rng.randint(2, 5)):
            lines.append(padded(rng, separator.join([rng.choice([*TOKENS, *FORMULAS, '"']), "NN", "O"][:columns])))
        lines += rng.choice([[""], [" "], ["\t", ""]])
    return "ner", lines, r"(?<=\S)[ \t](?:O|[BI]-[A-Z]+)[ \t][\d.e-]+(?= *(?:[\r\n]|$))", ""


def conllu(rng):
    lines = []
    for _ in range(rng.randint(1, 3)):
        lines += rng.choice([[], ["# text = a b "], ["1-2\tab" + "\t_" * 8]])
        for number in range(1, rng.randint(3, 5)):
            misc = rng.choice(["_", "SpaceAfter=No", "A=b c|D=e"])
            lines.append(f"{number}\t{rng.choice(TOKENS)}\t_\tNOUN" + "\t_" * 5 + f"\t{misc}" + rng.choice(["", " "]))
        lines.append("")
    return "upos", lines, r"(\|?)Prediction=\w+\|Probability=[\d.e-]+", lambda found: "" if found[1] else "_"


def svmlight(rng):
    lines = ["# queries"]
    for query in range(rng.randint(2, 6)):
        comment = rng.choice(["", " # a page", " #docid = 7"])
        lines += [padded(rng, f"{rng.choice(['+1', '0', '2.0'])} qid:{query}\t1:.50  3:1e-1{comment}"), ""]
    return "mq2008", lines, r"(?: #)? prediction = [\d.e+-]+", ""


def table(rng, tokens=TOKENS):
    separator = rng.choice(",;\t|")

    def cell(text):
        must_quote = any(each in text for each in separator + '"\n')
        return '"' + text.replace('"', '""') + '"' if must_quote or rng.random() < 0.3 else padded(rng, text)

    lines = [*rng.choice([[], ["A title", ""]]), separator.join(map(cell, ["Sentence", "word", "note"]))]
    for row in range(rng.randint(2, 9)):
        note = rng.choice(["", "1.50", "a;b,c", 'say "so"', "two\nlines"])
        lines.append(separator.join(map(cell, ["1", rng.choice(tokens), note])) + rng.choice(["", separator]))
        lines += [separator * 2] * (row == 3)
    s = re.escape(separator)
    return "csv", lines, rf"{s}(?:prediction{s}probability|(?:O|B-LOC){s}\d(?:[.,]\d+)?)", ""


def predicted(model, text, folder, codec="utf-8"):
    flags = ["--probability"] * (model.name != "mq2008") + ["--encoding", codec.removesuffix("-le").removesuffix("-be")]
    file = saved(folder / "in", text.encode(codec))
    done = call(PROGRAM, "predict", model, file, "--output", folder / "out", "--json", *flags)
    return (folder / "out").read_bytes().decode(codec), json.loads(done.stdout)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("generate", [conll, conllu, svmlight, table])
def test_without_the_predictions_it_is_the_input(generate, seed, models, tmp_path):
    rng = random.Random(seed)
    model, lines, addition, replacement = generate(rng)
    codec, mark = rng.choice(ENCODINGS)
    text = mark + "".join(line + rng.choice(["\n", "\r\n"]) for line in lines)
    text = rng.choice([text, text.rstrip("\r\n")])
    output, report = predicted(models / model, text, tmp_path, codec)
    restored, additions = re.subn(addition, replacement, output)
    assert restored == text
    assert additions == report["rows"] + report["counts"].get("document_starts", 0) + (model == "csv")
    assert "guarded_cells" not in report["counts"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_formula_is_the_one_exception_and_is_counted(seed, models, tmp_path):
    _, lines, addition, _ = table(random.Random(seed), FORMULAS)
    text = "\n".join(lines)
    output, report = predicted(models / "csv", text, tmp_path)
    assert re.sub(addition, "", output) == re.sub("|".join(map(re.escape, FORMULAS)), r"'\g<0>", text)
    assert report["counts"]["guarded_cells"] == report["rows"]


def test_quotation_marks_as_tokens_come_back_as_rows(models, tmp_path):
    text = 'sentence\tword\n1\t"\n1\tOslo\n1\t"\n1\t"in\n1\t""""\n'
    output, _ = predicted(models / "csv", text, tmp_path)
    rows = list(csv.reader(io.StringIO(output), delimiter="\t", quoting=csv.QUOTE_NONE))
    assert [row[:2] for row in rows] == [line.split("\t") for line in text.splitlines()]
    assert rows[2][2] == "B-LOC"


@pytest.mark.parametrize(("model", "first"), [("upos", ["--probability"]), ("upos", []), ("mq2008", [])])
def test_a_second_prediction_takes_the_place_of_the_first(model, first, models, tmp_path):
    call(PROGRAM, "predict", models / model, SAMPLES[model], "--output", tmp_path / "once", *first)
    outputs = [call(PROGRAM, "predict", models / model, file).stdout for file in (tmp_path / "once", SAMPLES[model])]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(("codec", "last"), [("cp1258", "sang"), ("cp1255", "שלום"), ("iso-2022-jp", "東京")])
def test_the_last_letter_of_a_file_is_kept(codec, last, models, tmp_path):
    output, _ = predicted(models / "ner", f"in\n{last}", tmp_path, codec)
    assert output.splitlines()[1].split("\t")[0] == last


def test_bytes_that_cannot_come_back_are_a_warning(models, tmp_path):
    file = saved(tmp_path / "in", b"in\n\xfa\x40\n\x87\x90\n")  # The last sign has two codes, and this is the rarer.
    assert "other bytes" in call(PROGRAM, "predict", models / "ner", file, "--encoding=CP932", "--json").stderr

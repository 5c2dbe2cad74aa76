"""The other forms in which tagged text and its features are published."""

import json

import pytest
from conftest import opdock
from safetensors.numpy import load_file
from training import SAMPLES, csv_tagger, refusal, saved, train, train_words

SENTENCES = [
    [line.split("\t") for line in each.splitlines()] for each in SAMPLES["ner"].read_text().split("\n\n") if each
]
TAGS = sorted({tag for sentence in SENTENCES for _, tag in sentence})


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"


def weights_from(config, content, model, *words):
    train(config, model, *words, train=saved(model.with_name("data"), content))
    return load_file(model)["parameters/weights"].tolist()


def json_lines(words="tokens", tags="ner_tags", name_of=str):
    objects = (
        {"id": str(number), words: [row[0] for row in rows], tags: [name_of(row[1]) for row in rows], "spans": []}
        for number, rows in enumerate(SENTENCES)
    )
    return "".join(json.dumps(each) + "\n" for each in objects)


def features_of(model):
    return {
        each["feature"]
        for each in json.loads(opdock("describe", model, "--strongest=9999", "--json").stdout)["features"]
    }


def test_json_lines_give_the_weights_of_conll(model):
    clean = weights_from("ner", SAMPLES["ner"].read_text(), model)
    assert weights_from("ner", json_lines(), model) == clean
    assert weights_from("ner", json_lines("Words", "labels") + '{"Words":[],"labels":[]}', model) == clean
    assert weights_from("ner", json_lines("a", "b"), model, '--set=data.keys={"word":"a","tag":"b"}') == clean
    names = f"--set=data.label_names={json.dumps(TAGS)}"
    assert weights_from("ner", json_lines(name_of=TAGS.index), model, names) == clean
    assert weights_from("ner", json_lines(), model, '--set=data={"format":"jsonl"}') == clean


def test_json_lines_come_back_with_their_predictions(model, tmp_path):
    train("ner", model)
    given = '{"tokens": ["to", "S\\u00e3o", "Paulo"], "prediction": 1.50}\r\n\r\n{"tokens": []}'
    assert opdock("predict", model, saved(tmp_path / "in", given), "--output", tmp_path / "out").stdout == ""
    assert (tmp_path / "out").read_bytes().decode() == (
        '{"tokens": ["to", "S\\u00e3o", "Paulo"], "prediction": 1.50,"prediction_":["O","B-LOC","I-LOC"]}\r\n\r\n'
        '{"tokens": [],"prediction_":[]}'
    )


def test_json_lines_may_be_a_table(model, tmp_path):
    header, *rows = (line.split(",") for line in SAMPLES["stackloss"].read_text().splitlines())
    lines = "".join(json.dumps(dict(zip(header, map(float, row), strict=True))) + "\n" for row in rows)
    report = train("stackloss", model, train=saved(tmp_path / "data", lines))
    first = json.loads(opdock("predict", model, tmp_path / "data").stdout.splitlines()[0])
    assert report["objective"] == pytest.approx(train("stackloss", model)["objective"])
    assert first["prediction"] == pytest.approx(float(rows[0][0]), abs=10)


@pytest.mark.parametrize("blank", [" \tO", "\tO", "\u00a0\tO", "  O", " O"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_blank_token_is_a_row(blank, place, model, tmp_path):
    lines = ["Ida B-PER", "waved O"]
    lines.insert(place, blank)
    assert train("ner", model, train=saved(tmp_path / "data", "\n".join(lines)))["data"]["train"]["rows"] == 3
    assert opdock("predict", model, tmp_path / "data").stdout.splitlines()[place].startswith(blank)


def test_comments_come_back_untouched_and_a_hash_stays_a_token(model, tmp_path):
    data = saved(tmp_path / "data", "# text = # Oslo\n#\tO\n#tag\tO\nOslo\tB-LOC\n\n#end document of 3\n")
    assert train("ner", model, train=data)["data"]["train"]["counts"] == {"comments": 2}
    assert opdock("predict", model, data).stdout == data.read_text().replace("O\n", "O\tO\n").replace(
        "C\n", "C\tB-LOC\n"
    )


@pytest.mark.parametrize(
    "content",
    ["# text = Ida\nIda\t_\t_\tB-PER\n", "# id 52 domain=en\nIda _ _ B-PER\n", "#begin document (a)\nIda NNP B-PER\n"],
)
def test_a_comment_may_be_as_wide_as_a_row(content, model, tmp_path):
    data = saved(tmp_path / "data", content + content.splitlines()[1].replace("B-PER", "O"))
    assert train("ner", model, train=data)["data"]["train"]["counts"] == {"comments": 1}


def test_what_may_be_a_comment_names_its_key(model, tmp_path):
    train(
        "ner",
        model,
        "--set=data.comments=true",
        train=(data := saved(tmp_path / "data", "# newdoc\nIda B-PER\nleft O\n")),
    )
    assert opdock("predict", model, data).stdout.startswith("# newdoc\n")
    train("ner", model)
    assert '"comments": true' in opdock("predict", model, data).stderr


def test_tokens_that_are_only_numbers_are_a_warning(model, tmp_path):
    data = saved(tmp_path / "data", "1\tIda\tB-PER\n2\tleft\tO\n\n1\tOslo\tB-LOC\n")
    assert "only counts the tokens" in opdock(*train_words("ner", model, train=data)).stderr
    assert "warning" not in opdock(*train_words("ner", model, "--set=data.columns.word=1", train=data)).stderr


def test_a_sentence_may_be_named_on_its_first_row_alone(model, tmp_path):
    config, rows = csv_tagger(tmp_path), "sentence,word,tag\n1,Ida,B-PER\n{},left,O\n2,Oslo,B-LOC\n{},slept,O\n"
    assert weights_from(config, rows.format("", ""), model) == weights_from(config, rows.format(1, 2), model)
    assert "line 5: " in refusal(config, model, train=saved(tmp_path / "data", rows.format(1, "")))


def test_templates_of_crfpp(model, tmp_path):
    templates = saved(
        tmp_path / "template", "# Unigram\r\nU00:%x[-2,0]/%x[1,1]\r\nU01:%x[0,0]\r\nU01:%x[1,0]\r\n\r\nB\r\n"
    )
    data = saved(tmp_path / "data", "Ida NNP B-PER\nleft VBD O\n")
    train("ner", model, f"--set=feed.features.templates={templates}", train=data)
    assert features_of(model) == {"U00:_B-2/VBD", "U00:_B-1/_B+1", "U01:Ida", "U01:left", "U01:_B+1"}
    templates.unlink()
    assert opdock("predict", model, saved(tmp_path / "in", "Ida NNP\n")).stdout.startswith("Ida NNP ")
    for template, cause in [
        ("B01:%x[0,0]", "cannot depend on the words"),
        ("U:%x[0,2]", "leaves none"),
        ("U%x[0", "is no %x"),
    ]:
        assert cause in refusal("ner", model, f'--set=feed.features.templates=["{template}"]', train=data)


def test_items_have_values_and_escapes(model, tmp_path):
    data = saved(tmp_path / "data", "A\ttime=10\\:30\tsize:2\nB\ta\\\\b\tsize:-1\n\nA\tsize:3\n")
    train("crfsuite", model, "--set=parameters.weights.least_sum=null", train=data)
    assert features_of(model) == {"time=10:30", "a\\b", "size"}
    assert (
        opdock("predict", model, saved(tmp_path / "in", "\tsize:9\n\n\tsize:-9\n")).stdout
        == "A\t\tsize:9\n\nB\t\tsize:-9\n"
    )

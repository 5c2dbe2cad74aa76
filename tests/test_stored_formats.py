"""What a release stored must open in every later one. Files in formats/ are added, and never changed."""

import json
import re

import numpy as np
import pytest
from conftest import ROOT, opdock

FORMATS = ROOT / "tests" / "formats"
NUMBER = re.compile(r"(-?\d+[.,]\d+(?:e-?\d+)?)")
# The first release left a document's start short of the added columns, and lost a cell's quotes.
CORRECTED = {"-DOCSTART- O\n": "-DOCSTART- O O 1\n", "NEAR BAY": '"NEAR BAY"'}


@pytest.mark.parametrize("folder", sorted(FORMATS.glob("pipeline-*")), ids=lambda folder: folder.name)
def test_a_stored_pipeline_gives_what_it_gave(folder, tmp_path):
    opdock("run", folder / "pipeline.json", "--inputs", folder / "inputs.json", "--output", tmp_path / "outputs.json")
    got, want = (json.loads((place / "outputs.json").read_text()) for place in (tmp_path, folder))
    assert got.keys() == want.keys()
    for name in want:
        np.testing.assert_allclose(got[name], want[name], rtol=1e-5)


def words_and_numbers(text):
    parts = NUMBER.split(text)
    return parts[::2], [float(number.replace(",", ".")) for number in parts[1::2]]


@pytest.mark.parametrize("model", sorted(FORMATS.glob("model-*/*.safetensors")), ids=lambda model: model.stem)
def test_a_stored_model_predicts_what_it_did(model):
    flags = [] if model.stem in ("constant", "housing", "mq2008", "sparse") else ["--probability"]
    words, numbers = words_and_numbers(opdock("predict", model, model.with_suffix(".data"), *flags).stdout)
    stored = model.with_suffix(".predicted").read_text()
    for wrong, right in CORRECTED.items():
        stored = stored.replace(wrong, right)
    stored_words, stored_numbers = words_and_numbers(stored)
    assert words == stored_words
    np.testing.assert_allclose(numbers, stored_numbers, rtol=1e-5)


@pytest.mark.parametrize(("kind", "header"), [("pipeline", "host/pipeline/config.h"), ("model", "host/model/model.h")])
def test_each_version_of_a_format_has_its_fixture(kind, header):
    newest = int(re.search(rf"k{kind.title()}Format = (\d+)", (ROOT / header).read_text())[1])
    assert {folder.name for folder in FORMATS.glob(f"{kind}-*")} == {f"{kind}-{n}" for n in range(1, newest + 1)}

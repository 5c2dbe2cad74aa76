"""The Python examples, on a tiny file and with a tiny encoder."""

import re
import subprocess
import sys

import transformers
from places import ROOT

DATA = ROOT / "configs/train/data/ner.conll"


def printed(example, *words):
    return subprocess.check_output([sys.executable, ROOT / "examples" / example, DATA, DATA, *words], text=True)


def test_the_tagger_learns_and_is_the_same_when_it_is_loaded_again(tmp_path):
    words = {line.split()[0].lower() for line in DATA.read_text().splitlines() if line.strip()}
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted({w[:3] for w in words} | {f"##{w[3:]}" for w in words}),
    ]
    transformers.BertTokenizer({piece: number for number, piece in enumerate(pieces)}).save_pretrained(
        tmp_path / "encoder"
    )
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(
        tmp_path / "encoder"
    )
    settings = (
        f"--encoder={tmp_path / 'encoder'}",
        f"--output={tmp_path / 'tagger'}",
        "--epochs=60",
        "--learning-rate=3e-3",
    )
    assert "at least 0: precision 1.000, recall 1.000" in printed("finetune_tagger.py", *settings)


def test_active_learning_ends_by_knowing_its_whole_pool():
    rows = printed("active_learning.py", "--step=60", "--rounds=8", "--seeds=1").splitlines()[1:]
    scores = [[float(each) for each in re.findall(r"\d\.\d{3}", row)[:-1]] for row in rows]
    assert len(scores) == 3
    assert all(each[0] < each[-1] == 1 for each in scores)

"""The Python examples, on a tiny file and with a tiny encoder."""

import re
import subprocess
import sys
from pathlib import Path

import opdock.onnx
import pytest
import transformers
from frameworks import require
from places import BUILD, ROOT

DATA = ROOT / "configs/train/data/ner.conll"


def printed(example, *words):
    return subprocess.check_output([sys.executable, ROOT / "examples" / example, *words], text=True)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    """Its folder, and what its training printed."""
    tmp_path = tmp_path_factory.mktemp("tagger")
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
    return tmp_path / "tagger", printed("finetune_tagger.py", DATA, DATA, *settings)


def test_the_tagger_learns_and_is_the_same_when_it_is_loaded_again(tagger):
    assert "at least 0: precision 1.000, recall 1.000" in tagger[1]


def test_the_exported_tagger_gives_the_same_tags_from_python_and_from_c(tagger):
    folder, onnxruntime = tagger[0], require("onnxruntime")
    assert len(re.findall(r"for (\d+) of \1 sentences", printed("export_tagger.py", folder, DATA))) == 2
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (folder / "libonnxruntime.so.1").symlink_to(library)
    program = folder / "tag"
    subprocess.check_call(
        ["cc", BUILD / "examples/libonnxruntime_tag.a", library, f"-Wl,-rpath,{folder}", "-o", program]
    )
    for words in ([folder / "standard.onnx"], [folder / "fast.onnx", opdock.onnx.library_path()]):
        tags = subprocess.check_output([program, *words], input=(folder / "subwords.txt").read_text(), text=True)
        assert tags == (folder / "tags.txt").read_text()


def test_active_learning_ends_by_knowing_its_whole_pool():
    rows = printed("active_learning.py", DATA, DATA, "--step=60", "--rounds=8", "--seeds=1").splitlines()[1:]
    scores = [[float(each) for each in re.findall(r"\d\.\d{3}", row)[:-1]] for row in rows]
    assert len(scores) == 3
    assert all(each[0] < each[-1] == 1 for each in scores)


def test_jax_on_one_device_and_on_four_and_paddle_train_to_the_same_loss(monkeypatch):
    for name in ("optax", "paddle"):
        require(name)
    runs = []
    for example, devices in [("jax_tagger.py", 1), ("jax_tagger.py", 4), ("paddle_tagger.py", 1)]:
        monkeypatch.setenv("XLA_FLAGS", f"--xla_force_host_platform_device_count={devices}")
        text = printed(example, DATA, DATA, "--epochs=8")
        assert "span F1 1.0000" in text and (f"on {devices} devices" in text or "paddle" in example)
        runs.append([float(loss) for loss in re.findall(r"loss (\S+)", text)])
    assert runs[1] == pytest.approx(runs[0], rel=1e-3) and runs[2] == pytest.approx(runs[0], rel=1e-3)

"""Exports the tagger that finetune_tagger.py saved to ONNX, in both ways, and compares their tags with PyTorch's.

    pip install 'opdock[onnx]'
    python examples/export_tagger.py tagger test.conll

It writes standard.onnx and fast.onnx into the tagger's folder, and the file's subwords for onnxruntime/tag.c.
"""

import argparse
from pathlib import Path

import onnxruntime
import opdock.onnx
import torch
from conll import read_conll
from finetune_tagger import Tagger, encode_words
from torch import Tensor
from transformers import AutoTokenizer

INPUTS = ("input_ids", "attention_mask", "is_first_subword")


class Decoder(torch.nn.Module):
    def __init__(self, tagger: Tagger) -> None:
        super().__init__()
        self.tagger = tagger

    def forward(self, input_ids: Tensor, attention_mask: Tensor, is_first_subword: Tensor) -> tuple[Tensor, Tensor]:
        return self.tagger.crf.viterbi(self.tagger(input_ids, attention_mask).logits, is_first_subword)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tagger", type=Path)
    parser.add_argument("test", type=Path)
    given = parser.parse_args()
    decoder, tokenizer = (
        Decoder(Tagger.from_pretrained(given.tagger)).eval(),
        AutoTokenizer.from_pretrained(given.tagger),
    )

    def inputs_for(sentences: list[list[str]]) -> tuple[Tensor, ...]:
        encoded, _, is_first_subword = encode_words(tokenizer, sentences)
        return encoded["input_ids"], encoded["attention_mask"], is_first_subword.long()

    example = inputs_for([["A", "short", "sentence"], ["Another"]])
    axes = {name: {0: "batch", 1: "subwords"} for name in INPUTS}
    settings = {"dynamic_shapes": axes, "output_names": ["tags", "score"], "verbose": False}
    torch.onnx.export(decoder, example, given.tagger / "standard.onnx", **settings)  # type: ignore[arg-type]
    opdock.onnx.export(decoder, example, given.tagger / "fast.onnx", **settings)
    sessions = {
        "standard": onnxruntime.InferenceSession(given.tagger / "standard.onnx"),
        "fast": onnxruntime.InferenceSession(given.tagger / "fast.onnx", opdock.onnx.session_options()),
    }

    sentences = [sentence.words for sentence in read_conll(given.test)]
    agreeing = dict.fromkeys(sessions, 0)
    with (given.tagger / "subwords.txt").open("w") as subwords, (given.tagger / "tags.txt").open("w") as tags:
        for first in range(0, len(sentences), 32):
            inputs = inputs_for(sentences[first : first + 32])
            with torch.no_grad():
                wanted = decoder(*inputs)[0].numpy()
            feed = {name: each.numpy() for name, each in zip(INPUTS, inputs, strict=True)}
            for name, session in sessions.items():
                agreeing[name] += (session.run(["tags"], feed)[0] == wanted).all(1).sum()
            for ids, attended, begins_word, row in zip(*inputs, wanted, strict=True):
                print(*torch.stack([ids, begins_word], 1)[attended == 1].flatten().tolist(), file=subwords)
                print(*row[row >= 0], "", file=tags)
    for name, count in agreeing.items():
        print(f"{name}.onnx gives PyTorch's tags for {count} of {len(sentences)} sentences")


if __name__ == "__main__":
    main()

"""Fine-tunes a Hugging Face encoder with opdock's CRF on CoNLL files, and prints span F1.

    pip install transformers torch
    python examples/finetune_tagger.py train.conll test.conll

Each line has the word first and its BIO or IOB1 tag last. Only a word's first sub-word has a label: the CRF leaves the
others out, and joins their neighbours.
"""

import argparse
import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from opdock.torch import CRF, tag_constraints
from transformers import AutoModel, AutoTokenizer

Sentence = tuple[list[str], list[str]]
LEFT_OUT = -100


def as_bio(tags: list[str]) -> list[str]:
    return [
        "B" + tag[1:] if tag[0] == "I" and before[1:] != tag[1:] else tag
        for before, tag in itertools.pairwise(["O", *tags])
    ]


def read_conll(file: Path) -> list[Sentence]:
    rows = [line.split() for line in file.read_text(encoding="utf-8-sig").split("\n")]
    runs = itertools.groupby(rows, lambda row: bool(row) and row[0] != "-DOCSTART-")
    sentences = [list(run) for is_sentence, run in runs if is_sentence]
    return [([row[0] for row in rows], as_bio([row[-1] for row in rows])) for rows in sentences]


def spans(tags: list[str]) -> Iterator[tuple[int, int, str]]:
    for start, tag in enumerate(tags):
        if tag[0] == "B":
            yield start, len(list(itertools.takewhile(("I" + tag[1:]).__eq__, tags[start + 1 :]))), tag[2:]


class Tagger(torch.nn.Module):
    def __init__(self, encoder: str, tags: list[str]) -> None:
        super().__init__()
        self.tags = tags
        self.tokenizer: Any = AutoTokenizer.from_pretrained(encoder, add_prefix_space=True)
        self.encoder: Any = AutoModel.from_pretrained(encoder)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, len(tags))
        self.crf = CRF(len(tags), batch_first=True, constraints=tag_constraints(tags, "BIO"))

    def emissions(self, batch: list[Sentence]) -> tuple[torch.Tensor, list[dict[int, int]]]:
        """With them comes, for each sentence, where each word starts. A word that is cut off has no start."""
        words = [words for words, _ in batch]
        encoded = self.tokenizer(words, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")
        starts = [
            {word: at for at, word in reversed(list(enumerate(encoded.word_ids(row)))) if word is not None}
            for row in range(len(batch))
        ]
        return self.head(self.encoder(**encoded.to(self.head.weight.device)).last_hidden_state), starts

    def forward(self, batch: list[Sentence]) -> Any:
        emissions, starts = self.emissions(batch)
        labels = torch.full(emissions.shape[:2], LEFT_OUT)
        for row, (_, tags) in enumerate(batch):
            kept = as_bio([tags[word] for word in sorted(starts[row])])
            labels[row, sorted(starts[row].values())] = torch.tensor([self.tags.index(tag) for tag in kept]).long()
        return -self.crf(emissions, labels.to(emissions.device), reduction="token_mean")

    @torch.no_grad()
    def predict(self, batch: list[Sentence]) -> Iterator[list[str]]:
        emissions, starts = self.emissions(batch)
        mask = torch.zeros(emissions.shape[:2], dtype=torch.bool)
        for row, start in enumerate(starts):
            mask[row, list(start.values())] = True
        for (words, _), start, path in zip(
            batch, starts, self.crf.decode(emissions, mask.to(emissions.device)), strict=True
        ):
            found = dict(zip(sorted(start), path, strict=True))
            yield as_bio([self.tags[found[word]] if word in found else "O" for word in range(len(words))])


def batches(sentences: list[Sentence], size: int) -> list[list[Sentence]]:
    """Of like lengths, so that little is padding."""
    ordered = sorted(sentences, key=lambda sentence: (len(" ".join(sentence[0])) // 20, random.random()))
    return [ordered[first : first + size] for first in range(0, len(ordered), size)]


def span_f1(model: Tagger, sentences: list[Sentence]) -> float:
    right = total = 0
    for batch in batches(sentences, 64):
        for (_, gold), predicted in zip(batch, model.eval().predict(batch), strict=True):
            found, wanted = set(spans(predicted)), set(spans(gold))
            right, total = right + len(found & wanted), total + len(found) + len(wanted)
    return 2 * right / max(total, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--encoder", default="distilbert/distilbert-base-uncased", help="a hub name or a folder")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)

    train, test = read_conll(arguments.train), read_conll(arguments.test)
    seen = {tag for _, tags in train for tag in tags}
    model = Tagger(arguments.encoder, sorted(seen)).to("cuda" if torch.cuda.is_available() else "cpu")
    fresh = {"params": [*model.head.parameters(), *model.crf.parameters()], "lr": 20 * arguments.learning_rate}
    optimiser = torch.optim.AdamW([{"params": model.encoder.parameters()}, fresh], arguments.learning_rate, fused=True)
    steps = arguments.epochs * len(batches(train, 16))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(10 * (step + 1) / steps, 1 - step / steps))
    for epoch in range(1, arguments.epochs + 1):
        shuffled = batches(train, 16)
        random.shuffle(shuffled)
        for batch in shuffled:
            optimiser.zero_grad()
            model.train()(batch).backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch}: span F1 {span_f1(model, test):.4f}", flush=True)


if __name__ == "__main__":
    main()

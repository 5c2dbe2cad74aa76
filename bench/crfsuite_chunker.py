"""Trains a chunker with CRFsuite, on the templates of configs/train/conll2000.json, and prints its times as JSON."""

import json
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pycrfsuite

CONFIG = Path(__file__).resolve().parent.parent / "configs/train/conll2000.json"
TEMPLATES = [
    [(["word", "pos"].index(column), int(offset)) for column, offset in re.findall(r"(\w+)\[(-?\d)\]", template)]
    for template in json.loads(CONFIG.read_text())["train"]["feed"]["features"]["templates"]
    if not template.startswith("@")
]


def sentences(file: str) -> Iterator[tuple[list[list[str]], list[str]]]:
    """Each one's features and tags."""
    for block in Path(file).read_text().strip().split("\n\n"):
        rows = [line.split() for line in block.splitlines()]
        features = [
            [
                f"{number}=" + "|".join([rows[at + offset][column] for column, offset in terms])
                for number, terms in enumerate(TEMPLATES)
                if at + terms[0][1] >= 0 and at + terms[-1][1] < len(rows)
            ]
            for at in range(len(rows))
        ]
        features[0].append("first")
        features[-1].append("last")
        yield features, [row[-1] for row in rows]


def spans(tags: list[str]) -> set[tuple[int, int, str]]:
    found: list[tuple[int, int, str]] = []
    for at, tag in enumerate(tags):
        if tag[0] == "I" and found and found[-1][1:] == (at - 1, tag[2:]):
            found[-1] = (found[-1][0], at, tag[2:])
        elif tag != "O":
            found.append((at, at, tag[2:]))
    return set(found)


def f1_of(model: str, file: str) -> float:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    pairs = [(spans(tagger.tag(features)), spans(tags)) for features, tags in sentences(file)]
    return sum(2 * len(made & gold) for made, gold in pairs) / sum(len(made) + len(gold) for made, gold in pairs)


def main(train: str, test: str, model: str, algorithm: str, iterations: str) -> None:
    start = time.perf_counter()
    trainer = pycrfsuite.Trainer(algorithm, {"max_iterations": int(iterations)}, verbose=False)
    for features, tags in sentences(train):
        trainer.append(features, tags)
    read = time.perf_counter()
    trainer.train(model)
    end = time.perf_counter()
    print(json.dumps({"seconds": end - start, "training_seconds": end - read, "f1": f1_of(model, test)}))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""CoNLL files for the examples: a token on each line, with its BIO or IOB1 tag last, and a blank line after a sentence."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]


def as_bio(tags: list[str]) -> list[str]:
    return [
        "B" + tag[1:] if tag[0] == "I" and before[1:] != tag[1:] else tag
        for before, tag in itertools.pairwise(["O", *tags])
    ]


def read_conll(file: Path) -> list[Sentence]:
    rows = [line.split() for line in file.read_text(encoding="utf-8-sig").split("\n")]
    runs = itertools.groupby(rows, lambda row: bool(row) and row[0] != "-DOCSTART-")
    sentences = [list(run) for is_sentence, run in runs if is_sentence]
    return [Sentence([row[0] for row in rows], as_bio([row[-1] for row in rows])) for rows in sentences]


def entities(tags: list[str]) -> Iterator[tuple[int, int, str]]:
    """Each one's start, end and type."""
    for start, tag in enumerate(tags):
        if tag[0] == "B":
            yield start, start + 1 + len(list(itertools.takewhile(("I" + tag[1:]).__eq__, tags[start + 1 :]))), tag[2:]


def span_f1(gold: Iterable[list[str]], predicted: Iterable[list[str]]) -> float:
    right = total = 0
    for gold_tags, predicted_tags in zip(gold, predicted, strict=True):
        wanted, found = set(entities(gold_tags)), set(entities(as_bio(predicted_tags)))
        right, total = right + len(found & wanted), total + len(found) + len(wanted)
    return 2 * right / max(total, 1)

"""CoNLL files: a token on each line, with its BIO or IOB1 tag last, and a blank line after a sentence."""

import itertools
from collections.abc import Iterator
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


def span_scores(gold: list[list[str]], found: list[set[tuple[int, int, str]]]) -> tuple[float, float, float]:
    """The precision, recall and F1 of each sentence's entities, against its gold tags."""
    wanted = [set(entities(tags)) for tags in gold]
    right = sum(len(a & b) for a, b in zip(wanted, found, strict=True))
    wanted_count, found_count = sum(map(len, wanted)), sum(map(len, found))
    return right / max(found_count, 1), right / max(wanted_count, 1), 2 * right / max(wanted_count + found_count, 1)

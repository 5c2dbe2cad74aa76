"""Each word's features, and sentences as padded arrays of their numbers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from conll import Sentence, as_bio, entities, span_scores
from numpy.typing import NDArray

BATCH_SIZE = 32
UNKNOWN = 0


def features_of(words: list[str]) -> Iterator[list[str]]:
    lower = ["", "", *(word.lower() for word in words), "", ""]
    for at, word in enumerate(words):
        before, own, after = lower[at + 1 : at + 4]
        window = [*lower[at : at + 5], own[-1:], own[-2:], own[-3:], before[-2:], after[-2:]]
        shape = f"{word[0].isupper()} {word[0].isdigit()} {at == 0}"
        yield [f"{kind} {text}" for kind, text in enumerate([*window, shape, ""])]


class Batch(NamedTuple):
    features: NDArray[np.int64]
    tags: NDArray[np.int64]
    mask: NDArray[np.bool_]


class Vocabulary:
    def __init__(self, sentences: list[Sentence]) -> None:
        seen = dict.fromkeys(each for sentence in sentences for word in features_of(sentence.words) for each in word)
        self.features = {feature: number for number, feature in enumerate(seen, UNKNOWN + 1)}
        self.tags = sorted({tag for sentence in sentences for tag in sentence.tags})

    def batches(self, sentences: list[Sentence]) -> Iterator[Batch]:
        """Their shapes are few, so that a compiler meets few. The last is filled with empty sentences."""
        for first in range(0, len(sentences), BATCH_SIZE):
            part = sentences[first : first + BATCH_SIZE]
            steps = -(-max(len(sentence.words) for sentence in part) // 32) * 32
            rows = [
                [[self.features.get(each, UNKNOWN) for each in word] for word in features_of(s.words)] for s in part
            ]
            shape = BATCH_SIZE, steps
            batch = Batch(
                np.zeros((*shape, len(rows[0][0])), np.int64), np.zeros(shape, np.int64), np.zeros(shape, bool)
            )
            for row, sentence in enumerate(part):
                length = len(sentence.words)
                batch.features[row, :length], batch.mask[row, :length] = rows[row], True
                batch.tags[row, :length] = [self.tags.index(tag) if tag in self.tags else 0 for tag in sentence.tags]
            yield batch

    def span_f1(self, sentences: list[Sentence], paths: list[Any]) -> float:
        """`paths` has the padded tags of each batch."""
        rows = (row for batch in paths for row in np.asarray(batch))
        tags = [[self.tags[tag] for tag in row[: len(each.words)]] for each, row in zip(sentences, rows, strict=False)]
        return span_scores([each.tags for each in sentences], [set(entities(as_bio(each))) for each in tags])[2]

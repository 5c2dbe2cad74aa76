"""Chooses sentences to label by a CRF's entropy, or at random, and prints the span F1 that each budget buys.

    python examples/active_learning.py train.conll test.conll

The training file stands in for a person: a sentence's tags are read only once it has been chosen. The budget counts
words, because a long sentence takes longer to label.
"""

import argparse
import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from conll import Sentence, entities, read_conll, span_scores
from opdock.torch import CRF, tag_constraints
from torch import Tensor, nn
from word_features import features_of

EPOCHS = 8


class Example(NamedTuple):
    features: Tensor
    tags: Tensor


class Tagger(nn.Module):
    def __init__(self, features: int, names: list[str]) -> None:
        super().__init__()
        self.weights = nn.EmbeddingBag.from_pretrained(
            torch.zeros(features, len(names)), freeze=False, mode="sum", sparse=True
        )
        self.crf = CRF(len(names), batch_first=True, constraints=tag_constraints(names))

    def forward(self, batch: list[Example]) -> tuple[Tensor, Tensor]:
        """The emissions, and their mask."""
        lengths = torch.tensor([len(example.tags) for example in batch])
        mask = torch.arange(int(lengths.max())) < lengths[:, None]
        scores = self.weights(torch.cat([example.features for example in batch]))
        return scores.new_zeros(*mask.shape, scores.shape[1]).masked_scatter(mask[..., None], scores), mask


def in_batches(examples: list[Example], size: int = 512) -> list[list[Example]]:
    return [examples[first : first + size] for first in range(0, len(examples), size)]


def trained(model: Tagger, labelled: list[Example]) -> Tagger:
    optimiser = torch.optim.Adagrad(model.parameters(), lr=0.2)
    for _ in range(EPOCHS):
        for batch in in_batches(random.sample(labelled, len(labelled)), 8):
            emissions, mask = model(batch)
            tags = nn.utils.rnn.pad_sequence([example.tags for example in batch], batch_first=True)
            optimiser.zero_grad()
            (-model.crf(emissions, tags, mask)).backward()
            with torch.sparse.check_sparse_tensor_invariants(False):
                optimiser.step()
    return model


@torch.no_grad()
def entropies(model: Tagger, pool: list[Example]) -> Tensor:
    return torch.cat([model.crf.distribution(*model(batch)).entropy() for batch in in_batches(pool)])


STRATEGIES: dict[str, Callable[[Tagger, list[Example]], Tensor]] = {
    "at random": lambda _, pool: torch.rand(len(pool)),
    "by entropy": entropies,
    "by entropy per word": lambda model, pool: entropies(model, pool) / torch.tensor([len(each.tags) for each in pool]),
}
"""Each gives the sentences that have no labels yet a priority."""


class Experiment:
    def __init__(self, train: list[Sentence], test: list[Sentence]) -> None:
        self._names = sorted({tag for sentence in train + test for tag in sentence.tags})
        self._numbers: dict[str, int] = {}
        self._pool, self._test = ([self._encode(sentence) for sentence in split] for split in (train, test))
        self._gold = [sentence.tags for sentence in test]

    def _encode(self, sentence: Sentence) -> Example:
        numbers = self._numbers
        rows = [[numbers.setdefault(name, len(numbers)) for name in row] for row in features_of(sentence.words)]
        return Example(torch.tensor(rows), torch.tensor([self._names.index(tag) for tag in sentence.tags]))

    def scores(self, strategy: str, budgets: list[int], seed: int) -> Iterator[float]:
        """The test F1 at each budget. The first sentences are chosen at random, since there is no model yet."""
        random.seed(seed)
        torch.manual_seed(seed)
        pool, priorities = self._pool, torch.rand(len(self._pool))
        labelled: list[Example] = []
        words = 0
        for budget in budgets:
            pool = [pool[at] for at in priorities.argsort().tolist()]
            while pool and words < budget:
                labelled.append(pool.pop())
                words += len(labelled[-1].tags)
            model = trained(Tagger(len(self._numbers), self._names), labelled)
            paths = (path for batch in in_batches(self._test) for path in model.crf.decode(*model(batch)))
            yield span_scores(self._gold, [set(entities([self._names[tag] for tag in path])) for path in paths])[2]
            priorities = STRATEGIES[strategy](model, pool) if pool else torch.empty(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--step", type=int, default=2000, help="words that are labelled between two trainings")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=3, help="each figure is the mean of this many runs")
    given = parser.parse_args()

    experiment = Experiment(read_conll(given.train), read_conll(given.test))
    budgets = [given.step * done for done in range(1, given.rounds + 1)]
    print(f"{'words labelled':20}", *(f"{budget:6}" for budget in budgets))
    for strategy in STRATEGIES:
        runs = list(zip(*(experiment.scores(strategy, budgets, seed) for seed in range(given.seeds)), strict=True))
        spread = max(max(each) - min(each) for each in runs[1:] or runs)
        means = (f"{statistics.mean(each):6.3f}" for each in runs)
        print(f"{strategy:20}", *means, f"(seeds differ by up to {spread:.3f})", flush=True)


if __name__ == "__main__":
    main()

"""Trains a CRF tagger with PaddlePaddle 2.6 or 3.

pip install paddlepaddle
python examples/paddle_tagger.py train.conll test.conll
"""

import argparse
from pathlib import Path
from typing import Any

import paddle
from conll import read_conll
from opdock.paddle import CRF
from word_features import Batch, Vocabulary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    given = parser.parse_args()
    train, test = read_conll(given.train), read_conll(given.test)
    vocabulary, zeros = Vocabulary(train), paddle.nn.initializer.Constant(0)
    features = paddle.nn.Embedding(len(vocabulary.features) + 1, len(vocabulary.tags), weight_attr=zeros)
    crf = CRF(len(vocabulary.tags), zeros)
    optimiser = paddle.optimizer.Adagrad(
        0.3, parameters=[features.weight, crf.transition], initial_accumulator_value=0.1
    )

    def emissions_of(batch: Batch) -> Any:
        return features(paddle.to_tensor(batch.features)).sum(2)

    batches = list(vocabulary.batches(train))
    for epoch in range(given.epochs):
        total = 0.0
        for batch in batches:
            loss = crf(emissions_of(batch), batch.tags, batch.mask.sum(1)).sum()
            loss.backward()
            optimiser.step()
            optimiser.clear_grad()
            total += float(loss)
        print(f"epoch {epoch + 1}: loss {total / len(train):.5f}")
    paths = [crf.decode(emissions_of(batch), batch.mask.sum(1)) for batch in vocabulary.batches(test)]
    print(f"span F1 {vocabulary.span_f1(test, paths):.4f}")


if __name__ == "__main__":
    main()

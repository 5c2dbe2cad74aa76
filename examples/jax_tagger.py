"""Trains a CRF tagger with JAX and optax, with each batch sharded over all of JAX's devices.

    pip install jax optax
    python examples/jax_tagger.py train.conll test.conll

XLA_FLAGS=--xla_force_host_platform_device_count=4 makes four devices of one CPU.
"""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from conll import read_conll
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from opdock.jax import crf_decode, crf_log_likelihood
from word_features import Batch, Vocabulary

OPTIMISER = optax.adagrad(0.3)


def emissions_of(weights: dict[str, jax.Array], batch: Batch) -> jax.Array:
    return weights["features"][batch.features].sum(2)


def loss_of(weights: dict[str, jax.Array], batch: Batch) -> jax.Array:
    emissions = emissions_of(weights, batch)
    return -crf_log_likelihood(emissions, weights["transitions"], batch.tags, batch.mask, reduction="sum")


@jax.jit
def step(weights: dict[str, jax.Array], state: Any, batch: Batch) -> tuple[Any, Any, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(weights, batch)
    updates, state = OPTIMISER.update(gradients, state)
    return optax.apply_updates(weights, updates), state, loss


@jax.jit
def decode(weights: dict[str, jax.Array], batch: Batch) -> jax.Array:
    return crf_decode(emissions_of(weights, batch), weights["transitions"], batch.mask)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    given = parser.parse_args()
    train, test = read_conll(given.train), read_conll(given.test)
    vocabulary, mesh = Vocabulary(train), Mesh(np.array(jax.devices()), "batch")
    by_sentence, everywhere = NamedSharding(mesh, PartitionSpec("batch")), NamedSharding(mesh, PartitionSpec())

    tags = len(vocabulary.tags)
    weights = {"features": jnp.zeros((len(vocabulary.features) + 1, tags)), "transitions": jnp.zeros((tags + 2, tags))}
    weights, state = jax.device_put((weights, OPTIMISER.init(weights)), everywhere)
    batches = jax.device_put(list(vocabulary.batches(train)), by_sentence)
    for epoch in range(given.epochs):
        total = 0.0
        for batch in batches:
            weights, state, loss = step(weights, state, batch)
            total += float(loss)
        print(f"epoch {epoch + 1} on {mesh.size} devices: loss {total / len(train):.5f}")
    paths = [decode(weights, jax.device_put(batch, by_sentence)) for batch in vocabulary.batches(test)]
    print(f"span F1 {vocabulary.span_f1(test, paths):.4f}")


if __name__ == "__main__":
    main()

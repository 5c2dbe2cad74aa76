"""A linear-chain CRF on padded batches.

Emissions are [..., steps, tags], and tags and masks are [..., steps]. The transitions are [tags + 2, tags]: the start
scores, the end scores, and then the moves from each tag. A step whose mask is off is left out, and its neighbours join.
"""

import math
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from opdock.jax._function import ops
from opdock.jax._losses import flags, integers, unless_additive


def _as_one_batch(emissions: ArrayLike, **of_steps: Any) -> tuple[tuple[int, ...], Array, dict[str, Array]]:
    """Its leading axes, and each array with those made one."""
    emissions = jnp.asarray(emissions)
    if emissions.ndim < 2:
        raise ValueError(f"emissions must be [..., steps, tags], but have shape {emissions.shape}")
    leading, given = emissions.shape[:-2], {port: each for port, each in of_steps.items() if each is not None}
    for port, each in given.items():
        if each.shape != emissions.shape[:-1]:
            name = "tags have" if port == "Label" else "mask has"
            raise ValueError(f"the {name} shape {each.shape}, but the emissions need {emissions.shape[:-1]}")

    def flattened(array: Array) -> Array:
        return array.reshape(math.prod(leading), *array.shape[len(leading) :])

    return leading, flattened(emissions), {port: flattened(each) for port, each in given.items()}


def crf_log_likelihood(
    emissions: ArrayLike,
    transitions: ArrayLike,
    tags: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    reduction: str = "none",
    ignore_index: int = -100,
    unknown_index: int | None = None,
) -> Array:
    """[...]: each sequence's log-likelihood, so a loss is its negative.

    The other reductions are "sum", "mean" over sequences, and "token_mean" over the steps that count. With one of
    those, `value_and_grad` takes one pass and not two. A step whose tag is `ignore_index` is left out, and for one
    whose tag is `unknown_index`, the likelihood sums over all tags.
    """
    leading, scores, ports = _as_one_batch(emissions, Label=integers(tags), Mask=flags(mask))
    loss = ops.linear_chain_crf(
        scores,
        unless_additive(mask, transitions),
        **ports,
        reduction="sum" if reduction == "token_mean" else reduction,  # Only then can a sharded batch be split.
        ignore_index=ignore_index,
        unknown_index=unknown_index,
    )
    if reduction == "token_mean":
        loss /= jnp.maximum(((ports["Label"] != ignore_index) & ports.get("Mask", True)).sum(), 1)
    return cast(Array, -loss.reshape(leading) if reduction == "none" else -loss)


def crf_decode(emissions: ArrayLike, transitions: ArrayLike, mask: ArrayLike | None = None) -> tuple[Array, Array]:
    """The best tags, which are -1 where the mask is off, and their scores. Neither has a gradient."""
    leading, scores, ports = _as_one_batch(emissions, Mask=flags(mask))
    paths, totals = ops.crf_decoding(
        *jax.lax.stop_gradient((scores, jnp.asarray(unless_additive(mask, transitions)))), **ports
    )
    return paths.reshape(*leading, scores.shape[1]), totals.reshape(leading)


def crf_marginals(emissions: ArrayLike, transitions: ArrayLike, mask: ArrayLike | None = None) -> Array:
    """Each tag's probability at each step, shaped as the emissions and 0 where the mask is off."""
    leading, scores, ports = _as_one_batch(emissions, Mask=flags(mask))
    marginals = ops.crf_marginals(scores, unless_additive(mask, transitions), **ports)[0]
    return cast(Array, marginals.reshape(*leading, *scores.shape[1:]))

"""Losses in the style of optax: each gives one loss for each element or row, and the caller reduces them."""

from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from opdock.jax._function import ops


def _like(targets: ArrayLike, scores: ArrayLike) -> Array:
    """Targets often come as integers or booleans. A number stands for all of them, but nothing else broadcasts."""
    targets = jnp.asarray(targets).astype(jnp.promote_types(jnp.result_type(scores), jnp.float32))
    return targets if targets.ndim else jnp.broadcast_to(targets, jnp.shape(scores))


def flags(mask: ArrayLike | None) -> Any:
    """An additive mask, of 0 and a large negative number, would be read the wrong way round."""
    if mask is None:
        return None
    mask = jnp.asarray(mask)
    is_known = jnp.issubdtype(mask.dtype, jnp.signedinteger) and not isinstance(mask, jax.core.Tracer)
    if jnp.issubdtype(mask.dtype, jnp.floating) or (is_known and (np.asarray(mask) < 0).any()):
        raise TypeError(
            "a mask must hold booleans or integers that are not negative; "
            "pass mask == 1, or mask == 0 for an additive one"
        )
    return mask != 0


def unless_additive(mask: ArrayLike | None, scores: ArrayLike) -> ArrayLike:
    """A compiled function cannot raise for a mask's values, so an additive one makes the scores NaN."""
    if not isinstance(mask, jax.core.Tracer) or not jnp.issubdtype(mask.dtype, jnp.signedinteger):
        return scores
    return jnp.where((jnp.asarray(mask) < 0).any(), jnp.nan, scores)


def huber_loss(predictions: ArrayLike, targets: ArrayLike | None = None, *, delta: float = 1.0) -> Array:
    """As `optax.huber_loss`."""
    return cast(Array, ops.huber_loss(predictions, _like(0 if targets is None else targets, predictions), delta=delta))


def log_loss(probabilities: ArrayLike, labels: ArrayLike, *, epsilon: float = 1e-4) -> Array:
    """The binary cross entropy of probabilities, with `epsilon` added inside each logarithm."""
    return cast(Array, ops.log_loss(probabilities, _like(labels, probabilities), epsilon=epsilon))


def sigmoid_binary_cross_entropy(logits: ArrayLike, labels: ArrayLike) -> Array:
    """As `optax.sigmoid_binary_cross_entropy`, and right for infinite logits too."""
    return cast(Array, ops.weighted_log_loss_with_logits(logits, _like(labels, logits)))


def softmax_cross_entropy(
    logits: ArrayLike, labels: ArrayLike, axis: int = -1, *, label_smoothing: float = 0.0
) -> Array:
    """As `optax.softmax_cross_entropy`, whose labels are probabilities."""
    return cast(Array, ops.soft_cross_entropy(logits, _like(labels, logits), axis=axis, epsilon=label_smoothing))


def softmax_cross_entropy_with_integer_labels(
    logits: ArrayLike, labels: ArrayLike, axis: int = -1, *, label_smoothing: float = 0.0, ignore_index: int = -100
) -> Array:
    """As optax's. A row whose label is `ignore_index` has the loss 0, and any other label out of range is an error."""
    settings = {"axis": axis, "epsilon": label_smoothing, "ignore_index": ignore_index}
    return cast(Array, ops.label_smooth_cross_entropy(logits, integers(labels), **settings))


def integers(labels: ArrayLike) -> Array:
    """The ops take none narrower than int32."""
    labels = jnp.asarray(labels)
    return (
        labels.astype(jnp.int32) if jnp.issubdtype(labels.dtype, jnp.integer) and labels.dtype.itemsize < 4 else labels
    )


def smooth_labels(labels: ArrayLike, alpha: float, *, prior: ArrayLike | None = None) -> Array:
    """As `optax.smooth_labels`. The prior is uniform by default."""
    return cast(Array, ops.label_smooth(labels, None if prior is None else _like(prior, labels), epsilon=alpha))


def rank_loss(left: ArrayLike, right: ArrayLike, labels: ArrayLike) -> Array:
    """RankNet's loss on pairs. A label is 1 where the left ranks higher, 0 for the right, and 0.5 for a tie."""
    return cast(Array, ops.rank_loss(_like(labels, left), left, right))


def query_rank_loss(
    scores: ArrayLike, labels: ArrayLike, *, where: ArrayLike | None = None, weighting: str = "none"
) -> Array:
    """[queries], from [queries, documents]: RankNet over each one's pairs, or LambdaRank if `weighting` is "ndcg"."""
    shape, scores = jnp.shape(scores), unless_additive(where, scores)
    lists = [None if each is None else jnp.atleast_2d(each) for each in (scores, _like(labels, scores), flags(where))]
    return cast(Array, ops.query_rank_loss(*lists[:2], Mask=lists[2], weighting=weighting).reshape(shape[:-1]))

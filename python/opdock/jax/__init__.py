"""opdock's ops in JAX: a CRF and losses in the style of optax, and any plugin's op as `ops.NAME`."""

from opdock.jax._crf import crf_decode, crf_log_likelihood, crf_marginals
from opdock.jax._function import Function, op, ops
from opdock.jax._losses import (
    huber_loss,
    log_loss,
    query_rank_loss,
    rank_loss,
    sigmoid_binary_cross_entropy,
    smooth_labels,
    softmax_cross_entropy,
    softmax_cross_entropy_with_integer_labels,
)

__all__ = [
    "Function",
    "crf_decode",
    "crf_log_likelihood",
    "crf_marginals",
    "huber_loss",
    "log_loss",
    "op",
    "ops",
    "query_rank_loss",
    "rank_loss",
    "sigmoid_binary_cross_entropy",
    "smooth_labels",
    "softmax_cross_entropy",
    "softmax_cross_entropy_with_integer_labels",
]

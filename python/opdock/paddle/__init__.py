"""opdock's ops in PaddlePaddle's dynamic mode: Fluid's functions, a CRF layer, and any plugin's op as `ops.NAME`."""

from opdock.paddle._fluid import crf_decoding, huber_loss, label_smooth, linear_chain_crf, log_loss, rank_loss
from opdock.paddle._function import Function, op, ops
from opdock.paddle._layer import CRF

__all__ = [
    "CRF",
    "Function",
    "crf_decoding",
    "huber_loss",
    "label_smooth",
    "linear_chain_crf",
    "log_loss",
    "op",
    "ops",
    "rank_loss",
]

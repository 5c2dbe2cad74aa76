"""opdock's ops in PyTorch: a drop-in for pytorch-crf's CRF, the other losses, and any plugin's ops as `ops.NAME`."""

from opdock.torch._constraints import tag_constraints
from opdock.torch._crf import CRF
from opdock.torch._late_errors import check_errors
from opdock.torch._losses import (
    huber_loss,
    label_smooth,
    label_smooth_cross_entropy,
    log_loss,
    log_loss_with_logits,
    query_rank_loss,
    rank_loss,
)
from opdock.torch._modules import (
    HuberLoss,
    LabelSmooth,
    LabelSmoothCrossEntropy,
    LogLoss,
    LogLossWithLogits,
    QueryRankLoss,
    RankLoss,
)
from opdock.torch._operator import Operator, op, ops

__all__ = [
    "CRF",
    "HuberLoss",
    "LabelSmooth",
    "LabelSmoothCrossEntropy",
    "LogLoss",
    "LogLossWithLogits",
    "Operator",
    "QueryRankLoss",
    "RankLoss",
    "check_errors",
    "huber_loss",
    "label_smooth",
    "label_smooth_cross_entropy",
    "log_loss",
    "log_loss_with_logits",
    "op",
    "ops",
    "query_rank_loss",
    "rank_loss",
    "tag_constraints",
]

"""opdock's ops in PyTorch: a drop-in for pytorch-crf's CRF, the other losses, and any plugin's ops as `ops.NAME`."""

from opdock.torch._checks import ForbiddenPathWarning
from opdock.torch._constraints import tag_constraints
from opdock.torch._crf import CRF
from opdock.torch._function import Function, op, ops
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

__all__ = [
    "CRF",
    "ForbiddenPathWarning",
    "Function",
    "HuberLoss",
    "LabelSmooth",
    "LabelSmoothCrossEntropy",
    "LogLoss",
    "LogLossWithLogits",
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

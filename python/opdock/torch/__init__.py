"""opdock's ops in PyTorch: drop-ins for pytorch-crf's CRF and PyTorch's losses, and any plugin's op as `ops.NAME`."""

from opdock._span import Span
from opdock.torch import _first_release  # noqa: F401 (it answers for the names in older programs)
from opdock.torch._checks import ForbiddenPathWarning
from opdock.torch._constraints import tag_constraints
from opdock.torch._crf import CRF
from opdock.torch._distribution import CRFDistribution
from opdock.torch._drop_ins import BCEWithLogitsLoss, CrossEntropyLoss, binary_cross_entropy_with_logits, cross_entropy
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
    "BCEWithLogitsLoss",
    "CRFDistribution",
    "CrossEntropyLoss",
    "ForbiddenPathWarning",
    "Function",
    "HuberLoss",
    "LabelSmooth",
    "LabelSmoothCrossEntropy",
    "LogLoss",
    "LogLossWithLogits",
    "QueryRankLoss",
    "RankLoss",
    "Span",
    "binary_cross_entropy_with_logits",
    "check_errors",
    "cross_entropy",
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

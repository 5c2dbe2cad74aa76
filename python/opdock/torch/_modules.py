"""Each function of _losses.py as a module, which holds its settings."""

from torch import Tensor, nn

from opdock.torch import _losses
from opdock.torch._missing_keys import FillsMissingKeys


class _Loss(nn.Module):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction


class HuberLoss(_Loss):
    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = delta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return _losses.huber_loss(input, target, self.reduction, self.delta)


class LogLoss(_Loss):
    def __init__(self, reduction: str = "mean", epsilon: float = 1e-4) -> None:
        super().__init__(reduction)
        self.epsilon = epsilon

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return _losses.log_loss(input, target, self.reduction, self.epsilon)


class LogLossWithLogits(_Loss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return _losses.log_loss_with_logits(input, target, self.reduction)


class RankLoss(_Loss):
    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return _losses.rank_loss(input1, input2, target, self.reduction)


class QueryRankLoss(_Loss):
    def __init__(self, reduction: str = "mean", weighting: str = "none") -> None:
        super().__init__(reduction)
        self.weighting = weighting

    def forward(
        self,
        input: Tensor,
        target: Tensor,
        offsets: Tensor | None = None,
        *,
        lengths: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        return _losses.query_rank_loss(
            input, target, offsets, self.reduction, self.weighting, lengths=lengths, mask=mask
        )


class LabelSmooth(FillsMissingKeys):
    prior: Tensor | None

    def __init__(self, epsilon: float = 0.0, prior: Tensor | None = None) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.register_buffer("prior", prior)

    def forward(self, input: Tensor) -> Tensor:
        return _losses.label_smooth(input, self.epsilon, self.prior)


class LabelSmoothCrossEntropy(_Loss, FillsMissingKeys):
    prior: Tensor | None

    def __init__(
        self,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        prior: Tensor | None = None,
    ) -> None:
        super().__init__(reduction)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing
        self.register_buffer("prior", prior)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return _losses.label_smooth_cross_entropy(
            input, target, self.ignore_index, self.reduction, self.label_smoothing, self.prior
        )

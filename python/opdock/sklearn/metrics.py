"""scikit-learn's metrics for lists of label sequences. Those named `flat_` count each label on its own."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from sklearn import metrics

__all__ = [
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
]

_Sequences = Iterable[Iterable[Any]]


def _flat(metric: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(metric)
    def over_labels(y_true: _Sequences, y_pred: _Sequences, **options: Any) -> Any:
        return metric(*([label for each in y for label in each] for y in (y_true, y_pred)), **options)

    over_labels.__module__, over_labels.__qualname__ = __name__, f"flat_{metric.__name__}"  # For pickle.
    return over_labels


flat_accuracy_score = _flat(metrics.accuracy_score)
flat_precision_score = _flat(metrics.precision_score)
flat_recall_score = _flat(metrics.recall_score)
flat_f1_score = _flat(metrics.f1_score)


def flat_fbeta_score(y_true: _Sequences, y_pred: _Sequences, beta: float, **options: Any) -> Any:
    return _flat(metrics.fbeta_score)(y_true, y_pred, beta=beta, **options)


def flat_classification_report(y_true: _Sequences, y_pred: _Sequences, labels: Any = None, **options: Any) -> Any:
    return _flat(metrics.classification_report)(y_true, y_pred, labels=labels, **options)


def sequence_accuracy_score(y_true: _Sequences, y_pred: _Sequences) -> float:
    """The share of sequences whose labels are all right."""
    matches = [list(true) == list(predicted) for true, predicted in zip(y_true, y_pred, strict=True)]
    return sum(matches) / max(len(matches), 1)

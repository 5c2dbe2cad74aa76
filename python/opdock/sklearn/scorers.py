"""For the `scoring` argument of a search or a cross-validation."""

from sklearn.metrics import make_scorer

from opdock.sklearn import metrics

__all__ = ["flat_accuracy", "sequence_accuracy"]

flat_accuracy = make_scorer(metrics.flat_accuracy_score)
sequence_accuracy = make_scorer(metrics.sequence_accuracy_score)

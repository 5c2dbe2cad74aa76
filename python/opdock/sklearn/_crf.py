import os
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import opdock
from opdock import _model
from opdock._installation import HOME
from opdock.sklearn._settings import settings_for
from opdock.sklearn.metrics import flat_accuracy_score

Items = Iterable[Any]
"""One sequence. Each item is a dict of features, or a list of their names."""


@dataclass
class TrainingLog:
    iterations: list[dict[str, float]] = field(default_factory=list)
    """Each has its "num", its "loss", which is the objective, and its "time" in seconds."""

    @property
    def last_iteration(self) -> dict[str, float] | None:
        return self.iterations[-1] if self.iterations else None


@cache
def _host_with(threads: int | None) -> opdock.Host:
    return opdock.default_host if threads in (None, -1) else opdock.Host(threads=threads)


def _labelled(X: Iterable[Items], y: Iterable[Iterable[str]]) -> dict[str, list[list[Any]]]:
    items, labels = [list(each) for each in X], [each if isinstance(each, str) else list(each) for each in y]
    if len(items) != len(labels):
        raise ValueError(f"X has {len(items)} sequences, but y has {len(labels)}")
    for number, (sequence, its_labels) in enumerate(zip(items, labels, strict=True)):
        if isinstance(its_labels, str) or not all(isinstance(label, str) for label in its_labels):
            raise TypeError(f"sequence {number} of y must be a list of strings")
        if len(sequence) != len(its_labels):
            raise ValueError(f"sequence {number} has {len(sequence)} items, but {len(its_labels)} labels")
    return {"item": items, "label": [list(each) for each in labels]}


class CRF(BaseEstimator):  # type: ignore[misc]
    """A linear-chain CRF with the arguments of `sklearn_crfsuite.CRF`, trained by L-BFGS.

    `c1` and `c2` weigh the sum of the weights' magnitudes and of their squares; they are 0 and 1 by default. A feature
    gets a weight only for the labels that it came with, unless `all_possible_states`, and a pair of labels only if it
    occurs, unless `all_possible_transitions`. Either is left out if its values in training add up to less than
    `min_freq`. `model_filename` is written by `fit`, and read by a CRF that has not been fitted. `n_jobs` is the number
    of threads, which is one for each core by default.
    """

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: None = None,
        max_linesearch: int | None = None,
        calibration_eta: None = None,
        calibration_rate: None = None,
        calibration_samples: None = None,
        calibration_candidates: None = None,
        calibration_max_trials: None = None,
        pa_type: None = None,
        c: None = None,
        error_sensitive: None = None,
        averaging: None = None,
        variance: None = None,
        gamma: None = None,
        verbose: bool = False,
        model_filename: str | os.PathLike[str] | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Iterable[Items], y: Any, X_dev: Iterable[Items] | None = None, y_dev: Any = None) -> "CRF":
        """The dev data is only scored, in `model_.report`."""
        if (X_dev is None) != (y_dev is None):
            raise ValueError("give both X_dev and y_dev, or neither")
        settings, log, doubts = settings_for(self.get_params()), TrainingLog(), list[str]()
        splits = {"train": _labelled(X, y), "test": None if X_dev is None else _labelled(X_dev, y_dev)}
        times = [time.monotonic()]

        def on_step(name: str, step: int, objective: float) -> None:
            times.append(time.monotonic())
            log.iterations.append({"num": step, "loss": objective, "time": times[-1] - times[-2]})
            if self.verbose:
                _model.show_step(name, step, objective)

        host, preset = _host_with(self.n_jobs)._native, HOME / "presets/crfsuite.json"
        self._model = _model.train(host, preset, splits, settings, "UTF-8", on_step, doubts.append, reads_items=True)
        self._classes = list(dict.fromkeys(map(str, chain(*(splits["train"] or {})["label"]))))
        self.training_log_ = log
        if self.model_filename is not None:
            self._model.save(self.model_filename)
        for doubt in doubts:
            if doubt.startswith("it stopped at the limit"):
                warnings.warn(f"max_iterations: {doubt}", ConvergenceWarning, stacklevel=2)
            else:
                warnings.warn(doubt, opdock.TrainingWarning, stacklevel=2)
        return self

    def predict(self, X: Iterable[Items]) -> Any:
        """An array with the list of labels of each sequence."""
        return _array_of(self.model_.predict(X))

    def predict_single(self, xseq: Items) -> list[str]:
        labels: list[str] = self.model_.predict([xseq])[0]
        return labels

    def predict_marginals(self, X: Iterable[Items]) -> Any:
        """An array with a list for each sequence, which has a dict from labels to probabilities for each item."""
        classes = self.classes_
        order = [self.model_.classes.index(label) for label in classes]
        marginals = self.model_.marginals(X)
        return _array_of(
            [[dict(zip(classes, row, strict=True)) for row in each[:, order].tolist()] for each in marginals]
        )

    def predict_marginals_single(self, xseq: Items) -> list[dict[str, float]]:
        return list(self.predict_marginals([xseq])[0])

    def score(self, X: Iterable[Items], y: Any) -> float:
        """The share of items whose label is right."""
        return float(flat_accuracy_score(y, self.predict(X)))

    @property
    def model_(self) -> opdock.Model:
        """What `opdock train` would give. Its `save` writes a file for `opdock predict` and `opdock serve`."""
        if "_model" not in vars(self):
            if self.model_filename is None or not Path(self.model_filename).exists():
                raise NotFittedError("call fit first, or give the model_filename of a model that opdock has trained")
            self._model = _host_with(self.n_jobs).load_model(self.model_filename)
        return self._model

    @property
    def classes_(self) -> list[str]:
        """In the order of their first use in training."""
        known = self.model_.classes
        return list(getattr(self, "_classes", known))

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """The weights that are not 0, by feature and label, from the largest magnitude down."""
        return {(feature, label): weight for feature, label, weight in self.model_._native.feature_weights()}

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """Likewise, by a label and the next."""
        return {(label, after): weight for label, after, weight in self.model_._native.transition_weights()}

    @property
    def attributes_(self) -> list[str]:
        """The features that have a weight."""
        return list(dict.fromkeys(feature for feature, _ in self.state_features_))

    @property
    def num_attributes_(self) -> int:
        return len(self.attributes_)

    @property
    def size_(self) -> int:
        """Of the model's file, in bytes."""
        return len(self.model_._content())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")


def _array_of(sequences: list[list[Any]]) -> Any:
    """It has one axis even if the sequences are equally long, so that each stays a list."""
    return np.fromiter(sequences, dtype=object, count=len(sequences))

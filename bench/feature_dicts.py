"""`opdock.sklearn.CRF` beside sklearn-crfsuite on CoNLL-2000, with the features of that one's tutorial."""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tables import Table
from timing import Opdock

SETTINGS: dict[str, dict[str, Any]] = {
    "c1 = c2 = 0.1, for 100 iterations": {
        "c1": 0.1,
        "c2": 0.1,
        "max_iterations": 100,
        "all_possible_transitions": True,
    },
    "c1 = c2 = 0.1, to convergence": {"c1": 0.1, "c2": 0.1, "all_possible_transitions": True},
}


def features_at(sentence: list[list[str]], position: int) -> dict[str, Any]:
    word = sentence[position][0]
    features: dict[str, Any] = {"bias": 1.0, "last three": word[-3:], "last two": word[-2:], "digits": word.isdigit()}
    for offset in (-1, 0, 1):
        if not 0 <= position + offset < len(sentence):
            features[f"{offset} outside"] = True
            continue
        word, part = sentence[position + offset][:2]
        facts = {"lower": word.lower(), "title": word.istitle(), "upper": word.isupper(), "pos": part, "kind": part[:2]}
        features |= {f"{offset} {name}": value for name, value in facts.items()}
    return features


def examples_in(file: Path) -> tuple[list[list[dict[str, Any]]], list[list[str]]]:
    sentences = [[line.split() for line in text.splitlines()] for text in file.read_text().strip().split("\n\n")]
    return (
        [[features_at(each, position) for position in range(len(each))] for each in sentences],
        [[row[-1] for row in each] for each in sentences],
    )


def beside_sklearn_crfsuite(opdock: Opdock) -> Iterator[Table]:
    if "OPDOCK_DATA" not in os.environ:
        return
    import sklearn_crfsuite
    from opdock.sklearn import CRF

    sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
    from conll import as_bio, entities, span_scores

    train, test = (
        examples_in(Path(os.environ["OPDOCK_DATA"], "conll2000", name)) for name in ("train.txt", "test.txt")
    )
    columns = ["Settings", "Trainer", "Iterations", "Objective", "Weights", "Test F1", "Fit, s", "Predict, s"]
    table = Table("Feature dicts on CoNLL-2000", columns)
    for name, settings in SETTINGS.items():
        crf: Any
        for trainer, crf in (("opdock", CRF(**settings, n_jobs=1)), ("CRFsuite", sklearn_crfsuite.CRF(**settings))):
            start = time.perf_counter()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                crf.fit(*train)
            fitted = time.perf_counter()
            predicted = crf.predict(test[0])
            seconds = fitted - start, time.perf_counter() - fitted
            last, weights = crf.training_log_.last_iteration, len(crf.state_features_) + len(crf.transition_features_)
            f1 = span_scores(test[1], [set(entities(as_bio(each))) for each in predicted])[2]
            table.add(name, trainer, str(last["num"]), f"{last['loss']:.2f}", str(weights), f"{f1:.4f}", *seconds)
    yield table

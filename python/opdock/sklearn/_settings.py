"""From the arguments of sklearn-crfsuite to the settings of the preset `crfsuite`."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

_OF_OTHER_ALGORITHMS = "it belongs to another algorithm; opdock trains with lbfgs, where the nearest is "
_NEAREST = {
    "linesearch": "opdock chooses its own line search; the nearest is max_linesearch",
    "keep_tempfiles": "opdock keeps no temporary files; to keep the model, give model_filename",
    "trainer_cls": "opdock has one trainer; to follow its progress, give verbose=True or read training_log_",
    **dict.fromkeys(["c", "pa_type", "variance", "gamma", "averaging", "error_sensitive"], _OF_OTHER_ALGORITHMS + "c2"),
    **dict.fromkeys(
        [f"calibration_{name}" for name in ("eta", "rate", "samples", "candidates", "max_trials")],
        _OF_OTHER_ALGORITHMS + "max_linesearch",
    ),
}
_OPTIMISER_KEYS = {
    "max_iterations": "iterations",
    "num_memories": "memories",
    "max_linesearch": "trials",
    "period": "period",
    "delta": "tolerance",
    "epsilon": "gradient_tolerance",
}
_NEVER = 2**31 - 1


def _number(arguments: Mapping[str, Any], name: str, default: float, least: float = 0) -> float:
    value = default if arguments[name] is None else arguments[name]
    if not isinstance(value, Real) or not least <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least {least}, but is {value!r}")
    return float(value)


def _optimiser_setting(arguments: Mapping[str, Any], name: str) -> float:
    """In CRFsuite, a 0 turns a limit or a test off."""
    value = _number(arguments, name, 0, least=1 if name in ("num_memories", "max_linesearch") else 0)
    return (value or math.ulp(0)) if name in ("delta", "epsilon") else min(int(value), _NEVER) or _NEVER


def settings_for(arguments: Mapping[str, Any]) -> dict[str, Any]:
    if str(arguments["algorithm"] or "lbfgs").lower() != "lbfgs":
        raise ValueError(
            f"opdock has no algorithm {arguments['algorithm']!r}; the nearest is 'lbfgs', which takes c1 and c2"
        )
    for name, advice in _NEAREST.items():
        if arguments[name] is not None and (name, arguments[name]) != ("keep_tempfiles", False):
            raise ValueError(f"{name}={arguments[name]!r} cannot be honoured: {advice}")
    shared = {
        "l1": _number(arguments, "c1", 0),
        "l2": 2 * _number(arguments, "c2", 1),  # CRFsuite's penalty is not halved.
        "least_sum": _number(arguments, "min_freq", 0, least=-math.inf),
    }
    return {
        **{f"parameters.{name}.{key}": value for name in ("weights", "transitions") for key, value in shared.items()},
        "parameters.weights.only_seen": not arguments["all_possible_states"],
        "parameters.transitions.only_seen": not arguments["all_possible_transitions"],
        **{
            f"optimiser.{key}": _optimiser_setting(arguments, name)
            for name, key in _OPTIMISER_KEYS.items()
            if arguments[name] is not None
        },
    }

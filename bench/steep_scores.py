"""Sweeps the scores' deviation, to find data that the CRF serves worse than normal scores."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from tables import Table
from timing import Opdock, Tensors
from workloads import with_bio_constraints, workloads

DEVIATIONS = (1, 3, 8, 11, 15, 30, 100)
UNKNOWN = -1


def constrained(inputs: Tensors) -> Tensors:
    return with_bio_constraints(inputs, -np.inf)


def partly_labelled(inputs: Tensors) -> Tensors:
    labels = inputs["Label"]
    return inputs | {"Label": np.where(np.random.default_rng(1).random(labels.shape) < 0.5, UNKNOWN, labels)}


# What grows with the deviation, and what is then done to the inputs.
VARIANTS: dict[str, tuple[list[str], Callable[[Tensors], Tensors]]] = {
    "Emissions": (["Emission"], dict),
    "Emissions, BIO": (["Emission"], constrained),
    "Emissions, BIO, half of the labels": (["Emission"], lambda inputs: partly_labelled(constrained(inputs))),
    "All scores": (["Emission", "Transition"], dict),
    "All scores, half of the labels": (["Emission", "Transition"], partly_labelled),
}


def sweep(opdock: Opdock) -> Iterator[Table]:
    columns = ["Workload", "What grows", *map(str, DEVIATIONS[1:]), "Most chains in the log domain"]
    table = Table("Loss and gradients by the scores' deviation, as a multiple of the time at 1", columns)
    opdock = replace(opdock, keeps_outputs=False, seconds=0.05)
    for name in ("ner", "chunk", "onto", "bulk", "wide", "long"):
        normal = workloads(opdock.rehearsal)[name].tensors()
        for variant, (growing, change) in VARIANTS.items():
            timings = []
            for deviation in DEVIATIONS:
                inputs = change(normal | {port: normal[port] * np.float32(deviation) for port in growing})
                timings.append(opdock.crf_loss(inputs, UNKNOWN if (inputs["Label"] == UNKNOWN).any() else None))
            slowest = max(timing.counters["linear_chain_crf_grad"]["log_domain"] for timing in timings)
            table.add(name, variant, *(each.milliseconds / timings[0].milliseconds for each in timings[1:]), slowest)
    yield table

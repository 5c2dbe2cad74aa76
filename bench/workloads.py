"""The CRF's workloads, and their harder variants."""

from dataclasses import dataclass, replace

import numpy as np
from timing import Tensors


@dataclass(frozen=True)
class Workload:
    name: str
    sequences: int
    steps: int
    tags: int

    def tensors(self) -> Tensors:
        """Random normal scores in float32, in the padded layout."""
        rng = np.random.default_rng(0)
        return {
            "Emission": rng.standard_normal((self.sequences, self.steps, self.tags), np.float32),
            "Transition": rng.standard_normal((self.tags + 2, self.tags), np.float32),
            "Label": rng.integers(self.tags, size=(self.sequences, self.steps)),
        }

    def small(self) -> "Workload":
        """For the harness and the sanitizers. It takes the same kernels."""
        steps = 1100 if self.steps > 1024 else min(self.steps, 6)
        return replace(self, sequences=min(self.sequences, 2), steps=steps, tags=min(self.tags, 100))

    def request(self, op: str) -> str:
        """A line for crf_shapes."""
        return f"{op} {self.sequences} {self.steps} {self.tags}"

    @property
    def shape(self) -> str:
        return f"{self.sequences:,} x {self.steps:,} x {self.tags}"


WORKLOADS = {
    each.name: each
    for each in [
        Workload("ner", 32, 128, 9),
        Workload("chunk", 256, 24, 23),
        Workload("onto", 64, 256, 73),
        Workload("bulk", 8192, 64, 17),
        Workload("wide", 32, 64, 512),
        Workload("long", 1, 100_000, 8),
        Workload("sentence", 1, 20, 9),
    ]
}


def workloads(small: bool) -> dict[str, Workload]:
    return {name: each.small() if small else each for name, each in WORKLOADS.items()}


def with_bio_constraints(inputs: Tensors, forbidden: float) -> Tensors:
    """Tag 0 is O, odd tags begin a span, and the even tag after each continues it."""
    transition, labels = inputs["Transition"].copy(), inputs["Label"]
    tags = np.arange(transition.shape[1])
    for inside in tags[2::2]:
        transition[0, inside] = forbidden
        transition[2:, inside][(tags != inside) & (tags != inside - 1)] = forbidden
    return inputs | {"Transition": transition, "Label": labels - ((labels > 0) & (labels % 2 == 0))}


def with_equal_lengths(packed: Tensors) -> Tensors:
    """The same rows, cut into as many sequences of nearly one length."""
    offsets = packed["Offsets"]
    return packed | {"Offsets": np.linspace(0, offsets[-1], len(offsets)).astype(offsets.dtype)}

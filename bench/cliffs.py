"""Sweeps each dimension of the CRF, to find shapes that are served worse than their neighbours."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from tables import Table
from timing import Opdock
from workloads import Workload


def around_powers_of_two(last: int) -> list[int]:
    """Both sides of each vector's and tile's edge, and points between them."""
    edges = {2**power * factor // 4 + more for power in range(15) for factor in (4, 5, 6, 7) for more in (0, 1)}
    return sorted(size for size in edges | {last} if 1 <= size <= last)


SWEEPS = [
    ("tags", Workload("32 sequences of 64 steps", 32, 64, 0), around_powers_of_two(600)),
    ("tags", Workload("1 sequence of 256 steps", 1, 256, 0), around_powers_of_two(600)),
    ("sequences", Workload("64 steps of 17 tags", 0, 64, 17), around_powers_of_two(4096)),
    ("steps", Workload("16 sequences of 9 tags", 16, 0, 9), around_powers_of_two(10_000)),
]


@dataclass
class Curve:
    op: str
    dimension: str
    others: str
    sizes: list[int]
    nanoseconds_per_token: list[float]

    def steepest(self) -> tuple[float, int, int]:
        """The largest rise between neighbours, beyond what the number of moves explains."""
        power = 2 if self.dimension == "tags" else 0
        points = zip(self.sizes, self.nanoseconds_per_token, strict=True)
        return max(
            (later / time / (larger / size) ** power, size, larger)
            for (size, time), (larger, later) in pairwise(points)
        )


def sweep(opdock: Opdock, runs: int) -> list[Curve]:
    """Each point is the best of its runs, since a moment's disturbance would pass for a cliff."""
    opdock = replace(opdock, seconds=0 if opdock.rehearsal else 0.02 if opdock.device == "cpu" else 0.005)
    curves = []
    for dimension, base, all_sizes in SWEEPS:
        sizes = all_sizes[:3] if opdock.rehearsal else all_sizes
        changes: list[dict[str, Any]] = [{dimension: size} for size in sizes]
        shapes = [replace(base, **change) for change in changes]
        for title, op in (("Loss and gradients", "loss"), ("Viterbi", "viterbi")):
            times = opdock.crf_shapes([shape.request(op) for shape in shapes] * runs)
            best = np.reshape(times, (runs, -1)).min(axis=0)
            tokens = [shape.sequences * shape.steps for shape in shapes]
            curves.append(Curve(title, dimension, base.name, sizes, list(1e6 * best / tokens)))
    return curves


def steepest_steps(curves: list[Curve]) -> Table:
    table = Table("The steepest step in time per token that the work does not explain", ["Op", "Sweep", "From", "Rise"])
    for curve in curves:
        rise, size, larger = curve.steepest()
        table.add(curve.op, curve.others, f"{size} to {larger} {curve.dimension}", rise)
    return table

"""The CRF on a CPU, against its first release, the core's arithmetic, and its own best shapes."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from crf import require_agreement, times_as_long
from crf_peers import crfsuite_decoding
from tables import Cell, Table
from timing import Opdock
from workloads import WORKLOADS, Workload

BATCHES = [each for each in WORKLOADS.values() if each.name != "sentence"]


def peak_gflops() -> float:
    """With the vectors that opdock uses here."""
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text() and os.environ.get("OPDOCK_ISA", "avx512") == "avx512"
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "peak"), Path(__file__).with_name("fma_peak.c")
        options = ["-O2", "-march=native", "-ffp-contract=fast", f"-DBYTES={64 if has_avx512 else 32}"]
        subprocess.run(["cc", *options, source, "-o", program], check=True)
        return max(float(subprocess.check_output(program)) for _ in range(3))


def since_first_release(opdock: Opdock) -> Table:
    """The least work is three products, each of 2 operations for each token and move."""
    columns = [
        "Workload",
        "Loss and gradients, as a share of the FMA peak",
        "Over the first release",
        "Viterbi, over it",
    ]
    peak = peak_gflops()
    table = Table("Against the core's peak, and the first release's plugin", columns)
    ours = replace(opdock, keeps_outputs=False, seconds=0.1)
    plugin = opdock.program.parent.parent / "first-release/build/plugins/linear_chain_crf.so"
    first = replace(ours, plugins=plugin, version="1.0.0")
    for each in WORKLOADS.values():
        inputs = each.tensors()
        gflops = 6e-6 * each.sequences * each.steps * each.tags**2 / ours.crf_loss(inputs).milliseconds
        gains: list[Cell] = ["", ""]
        if plugin.exists():
            gains = [
                times_as_long(partial(op, first, inputs), partial(op, ours, inputs))
                for op in (Opdock.crf_loss, Opdock.crf_decoding)
            ]
        table.add(each.name, gflops / peak, *gains)
    return table


def long_viterbi(opdock: Opdock) -> Table:
    table = Table("Viterbi on one sequence of 100,000 steps, in ms", ["Tags", "opdock", "CRFsuite", "Over CRFsuite"])
    for tags in (2, 4, 8, 12, 17, 24, 32):
        inputs = replace(WORKLOADS["long"], tags=tags).tensors()
        ours, peer = opdock.crf_decoding(inputs), crfsuite_decoding(inputs)
        require_agreement("Score", ours, peer)
        table.add(str(tags), ours.milliseconds, peer.milliseconds, peer.milliseconds / ours.milliseconds)
    return table


def neighbours(each: Workload) -> Iterator[Workload]:
    for share in (0.75, 0.85, 1.1, 1.25):
        yield replace(each, sequences=round(each.sequences * share), steps=round(each.steps * share))
        yield replace(each, tags=each.tags + int(each.tags * (share - 1)))


def near_shapes(opdock: Opdock) -> Table:
    columns = ["Workload", "The worst shape", "Its time for each token and move, as a multiple of the workload's"]
    table = Table("Loss and gradients on shapes within a quarter of a workload", columns)
    for each in BATCHES:
        shapes = [each, *neighbours(each)]
        times = replace(opdock, seconds=0.2).crf_shapes([shape.request("loss") for shape in shapes])
        own, *others = (time / (s.sequences * s.steps * s.tags**2) for time, s in zip(times, shapes, strict=True))
        table.add(each.name, shapes[1 + others.index(max(others))].shape, max(others) / own)
    return table


def tables(opdock: Opdock) -> Iterator[Table]:
    yield since_first_release(opdock)
    yield long_viterbi(opdock)
    yield near_shapes(opdock)

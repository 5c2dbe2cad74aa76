"""Times the CRF beside its peers, on one core, checks that they agree, and prints Markdown tables."""

import argparse
import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
from crf_peers import crfsuite_decoding, crfsuite_loss, jax_loss
from workloads import WORKLOADS, Opdock, Timing

AGREEMENT = 1e-3  # JAX's float32 sum over 100,000 steps is 2e-4 off.


def require_agreement(name: str, ours: Timing, *peers: Timing) -> None:
    for peer in peers:
        np.testing.assert_allclose(ours.outputs[name].sum(dtype=np.float64), peer.outputs[name], rtol=AGREEMENT)


def row(*cells: str | float) -> str:
    return "| " + " | ".join(cell if isinstance(cell, str) else f"{float(f'{cell:.3g}'):g}" for cell in cells) + " |"


def main(program: Path) -> None:
    opdock = Opdock(program)
    cores = os.sched_getaffinity(0)
    two_threads = {each.name: opdock.crf_loss(each.tensors(), threads=2) for each in WORKLOADS}
    os.sched_setaffinity(0, {max(cores)})

    losses = [
        row("Workload", "Shape", "opdock", "CRFsuite", "JAX", "Over the faster", "Two threads"),
        row(*["---"] * 7),
    ]
    decodings = [row("Workload", "opdock", "CRFsuite", "Over CRFsuite"), row(*["---"] * 4)]
    for each in WORKLOADS:
        inputs = each.tensors()
        ours, *peers = opdock.crf_loss(inputs), crfsuite_loss(inputs), jax_loss(inputs)
        require_agreement("LogLikelihood", ours, *peers)
        times = [peer.milliseconds for peer in peers]
        shape = f"{each.sequences} x {each.steps} x {each.tags}"
        gain = min(times) / ours.milliseconds
        losses.append(row(each.name, shape, ours.milliseconds, *times, gain, two_threads[each.name].milliseconds))

        ours, peer = opdock.crf_decoding(inputs), crfsuite_decoding(inputs)
        require_agreement("Score", ours, peer)
        decodings.append(row(each.name, ours.milliseconds, peer.milliseconds, peer.milliseconds / ours.milliseconds))

    print(f"python-crfsuite {version('python-crfsuite')}, JAX {version('jax')}. Times are in ms.")
    print("", "Loss and both gradients:", "", *losses, "", "Viterbi:", "", *decodings, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opdock", type=Path)
    main(parser.parse_args().opdock)

"""The CRF beside its peers, on harder inputs, and as its input grows."""

import os
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from crf_peers import crfsuite_decoding, crfsuite_loss, jax_loss, pytorch_crf_loss
from safetensors.numpy import load_file
from tables import FAILED, Cell, Table
from timing import Opdock, Tensors, Timing, torch_milliseconds, unless_it_fails
from workloads import with_bio_constraints, with_equal_lengths, workloads

AGREEMENT = 1e-3  # JAX's float32 sum over 100,000 steps is 2e-4 off.
MOST_PYTORCH_STEPS = 1000  # pytorch-crf takes minutes for a longer sequence, and is 0.5% off.
TURNS = 7  # Two inputs are timed in short turns, so that a drift in the machine's speed meets both.
LOSS_TITLE = "Loss and both gradients, in ms"
GPU_DECODING_TITLE = "Viterbi, and the least that a pass could take, in ms"


def require_agreement(name: str, ours: Timing, peer: Timing) -> None:
    np.testing.assert_allclose(ours.outputs[name].sum(dtype=np.float64), peer.outputs[name], rtol=AGREEMENT)


def times_as_long(first: Callable[[], Timing], second: Callable[[], Timing]) -> float:
    return statistics.median(first().milliseconds / second().milliseconds for _ in range(TURNS))


def fastest_jax_form(inputs: Tensors) -> Timing:
    """A step of a loop costs launches, so on a long sequence only the unrolled forms can win."""
    unrolls = (1, 8) if inputs["Emission"].shape[1] <= MOST_PYTORCH_STEPS else (8,)
    forms = [jax_loss(inputs, log_domain, unroll) for log_domain in (False, True) for unroll in unrolls]
    return min(forms, key=lambda form: form.milliseconds)


def loss_peers(opdock: Opdock) -> dict[str, Callable[[Tensors], Timing]]:
    pytorch = partial(pytorch_crf_loss, device=opdock.peer_device)
    if opdock.device == "cpu":
        return {"CRFsuite": crfsuite_loss, "JAX": jax_loss, "pytorch-crf": pytorch}
    return {"JAX": fastest_jax_form, "pytorch-crf": pytorch}


def agreeing(peer: Callable[[Tensors], Timing], inputs: Tensors, ours: Timing) -> Timing:
    theirs = peer(inputs)
    require_agreement("LogLikelihood", ours, theirs)
    return theirs


def losses(opdock: Opdock) -> Table:
    peers = loss_peers(opdock)
    table = Table(LOSS_TITLE, ["Workload", "Sequences x steps x tags", "opdock", *peers, "Over the fastest"])
    for each in workloads(opdock.rehearsal).values():
        inputs = each.tensors()
        ours = opdock.crf_loss(inputs)
        times: list[Cell] = []
        for name, peer in peers.items():
            if name == "pytorch-crf" and each.steps > MOST_PYTORCH_STEPS:
                times.append("")
            elif theirs := unless_it_fails(partial(agreeing, peer, inputs, ours)):
                times.append(theirs.milliseconds)
            else:
                times.append(FAILED)
        lead: Cell = FAILED if FAILED in times else min(float(time) for time in times if time) / ours.milliseconds
        table.add(each.name, each.shape, ours.milliseconds, *times, lead)
    return table


def decodings_on_a_cpu(opdock: Opdock) -> Table:
    table = Table("Viterbi, in ms", ["Workload", "opdock", "CRFsuite", "Over CRFsuite"])
    for each in workloads(opdock.rehearsal).values():
        inputs = each.tensors()
        ours, peer = opdock.crf_decoding(inputs), crfsuite_decoding(inputs)
        require_agreement("Score", ours, peer)
        table.add(each.name, ours.milliseconds, peer.milliseconds, peer.milliseconds / ours.milliseconds)
    return table


def decodings_on_a_gpu(opdock: Opdock, loss_table: Table) -> Table:
    import torch

    columns = ["Workload", "Viterbi", "As a multiple of loss and gradients", "Copying Emission"]
    table = Table(GPU_DECODING_TITLE, columns)
    for each, loss in zip(workloads(opdock.rehearsal).values(), loss_table.column("opdock"), strict=True):
        inputs = each.tensors()
        ours = opdock.crf_decoding(inputs)
        require_agreement("Score", ours, replace(ours, outputs={"Score": cpu_score(opdock, inputs)}))
        emission = torch.tensor(inputs["Emission"], device=opdock.peer_device)
        copying = torch_milliseconds(emission.clone, opdock.peer_device)
        table.add(each.name, ours.milliseconds, ours.milliseconds / float(loss), copying)
    return table


def cpu_score(opdock: Opdock, inputs: Tensors) -> np.ndarray:
    return np.array(replace(opdock, device="cpu", seconds=0.01).crf_decoding(inputs).outputs["Score"].sum(dtype=float))


def beside_peers(opdock: Opdock) -> Iterator[Table]:
    yield (table := losses(opdock))
    yield decodings_on_a_cpu(opdock) if opdock.device == "cpu" else decodings_on_a_gpu(opdock, table)


def harder_inputs(opdock: Opdock) -> Iterator[Table]:
    table = Table("Loss and gradients on harder inputs", ["Input", "Against", "Times as long"])
    opdock = replace(opdock, keeps_outputs=False, seconds=0.05)

    def compare(name: str, inputs: Tensors, plain_name: str, plain: Tensors) -> None:
        table.add(name, plain_name, times_as_long(partial(opdock.crf_loss, inputs), partial(opdock.crf_loss, plain)))

    for name in ("ner", "onto", "long"):
        plain = workloads(opdock.rehearsal)[name].tensors()
        for forbidden in (-np.inf, -1e4):
            compare(f"BIO constraints as {forbidden:g}", with_bio_constraints(plain, forbidden), name, plain)
    if "OPDOCK_DATA" in os.environ and not opdock.rehearsal:
        stored = load_file(Path(os.environ["OPDOCK_DATA"], "conll2000/scores.safetensors"))
        real = {name: stored[name] for name in ("Emission", "Transition", "Label", "Offsets")}
        compare("CoNLL-2000's ragged lengths", real, "equal lengths", with_equal_lengths(real))
        tripled = real | {name: 3 * real[name] for name in ("Emission", "Transition")}
        compare("CoNLL-2000's scores, tripled", tripled, "those scores", real)
    yield table


def growth(opdock: Opdock) -> Iterator[Table]:
    columns = ["Workload", "Workspace in bytes", "Time at 10 times the tokens", "Workspace then"]
    table = Table("Growth of loss and gradients", columns)
    opdock = replace(opdock, keeps_outputs=False, seconds=0.2)
    for each in workloads(opdock.rehearsal).values():
        grown = (
            replace(each, steps=10 * each.steps)
            if each.sequences == 1
            else replace(each, sequences=10 * each.sequences)
        )
        small, large = partial(opdock.crf_loss, each.tensors()), partial(opdock.crf_loss, grown.tensors())
        workspace = small().scratch_bytes
        table.add(each.name, f"{workspace:,}", times_as_long(large, small), large().scratch_bytes / workspace)
    yield table


def threads(opdock: Opdock) -> Iterator[Table]:
    counts = [count for count in (2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    table = Table("Loss and gradients, over one thread", ["Workload", *(f"{count} threads" for count in counts)])
    for name in ("onto", "bulk", "wide", "long"):
        inputs = workloads(opdock.rehearsal)[name].tensors()
        one, *more = (
            partial(replace(opdock, threads=n, keeps_outputs=False, seconds=0.2).crf_loss, inputs) for n in [1, *counts]
        )
        table.add(name, *(times_as_long(one, several) for several in more))
    yield table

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
from tables import Table
from timing import Opdock, Tensors, Timing, torch_milliseconds
from workloads import WORKLOADS, with_bio_constraints, with_equal_lengths

AGREEMENT = 1e-3  # JAX's float32 sum over 100,000 steps is 2e-4 off.
MOST_PYTORCH_STEPS = 1000  # pytorch-crf takes minutes for a longer sequence, and is 0.5% off.
TURNS = 7  # Two inputs are timed in short turns, so that a drift in the machine's speed meets both.
LOSS_TITLE = "Loss and both gradients, in ms"


def require_agreement(name: str, ours: Timing, peer: Timing) -> None:
    np.testing.assert_allclose(ours.outputs[name].sum(dtype=np.float64), peer.outputs[name], rtol=AGREEMENT)


def times_as_long(first: Callable[[], Timing], second: Callable[[], Timing]) -> float:
    return statistics.median(first().milliseconds / second().milliseconds for _ in range(TURNS))


def loss_peers(inputs: Tensors, device: str) -> dict[str, Timing | None]:
    pytorch = pytorch_crf_loss(inputs, device) if inputs["Emission"].shape[1] <= MOST_PYTORCH_STEPS else None
    if device == "cpu":
        return {"CRFsuite": crfsuite_loss(inputs), "JAX": jax_loss(inputs), "pytorch-crf": pytorch}
    forms = [jax_loss(inputs, log_domain, unroll) for log_domain in (False, True) for unroll in (1, 8)]
    return {"JAX": min(forms, key=lambda form: form.milliseconds), "pytorch-crf": pytorch}


def losses(opdock: Opdock) -> Table:
    table = Table(LOSS_TITLE, [])
    for each in WORKLOADS.values():
        inputs = each.tensors()
        peers = loss_peers(inputs, opdock.device)
        ours = opdock.crf_loss(inputs)
        for peer in filter(None, peers.values()):
            require_agreement("LogLikelihood", ours, peer)
        fastest = min(peer.milliseconds for peer in peers.values() if peer)
        times = [peer.milliseconds if peer else "" for peer in peers.values()]
        table.columns = ["Workload", "Sequences x steps x tags", "opdock", *peers, "Over the fastest"]
        table.add(each.name, each.shape, ours.milliseconds, *times, fastest / ours.milliseconds)
    return table


def decodings_on_a_cpu(opdock: Opdock) -> Table:
    table = Table("Viterbi, in ms", ["Workload", "opdock", "CRFsuite", "Over CRFsuite"])
    for each in WORKLOADS.values():
        inputs = each.tensors()
        ours, peer = opdock.crf_decoding(inputs), crfsuite_decoding(inputs)
        require_agreement("Score", ours, peer)
        table.add(each.name, ours.milliseconds, peer.milliseconds, peer.milliseconds / ours.milliseconds)
    return table


def decodings_on_a_gpu(opdock: Opdock, loss_table: Table) -> Table:
    import torch

    columns = ["Workload", "Viterbi", "As a multiple of loss and gradients", "Copying Emission"]
    table = Table("Viterbi, and the least that a pass could take, in ms", columns)
    for each, loss in zip(WORKLOADS.values(), loss_table.column("opdock"), strict=True):
        inputs = each.tensors()
        ours = opdock.crf_decoding(inputs)
        require_agreement("Score", ours, replace(ours, outputs={"Score": cpu_score(opdock, inputs)}))
        copying = torch_milliseconds(torch.tensor(inputs["Emission"], device=opdock.device).clone, opdock.device)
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
        plain = WORKLOADS[name].tensors()
        for forbidden in (-np.inf, -1e4):
            compare(f"BIO constraints as {forbidden:g}", with_bio_constraints(plain, forbidden), name, plain)
    if "OPDOCK_DATA" in os.environ:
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
    for each in WORKLOADS.values():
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
    for name in ("onto", "bulk", "wide"):
        inputs = WORKLOADS[name].tensors()
        one, *more = (
            partial(replace(opdock, threads=n, keeps_outputs=False, seconds=0.2).crf_loss, inputs) for n in [1, *counts]
        )
        table.add(name, *(times_as_long(one, several) for several in more))
    yield table

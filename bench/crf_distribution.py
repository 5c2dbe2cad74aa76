"""The CRF as a distribution: its cost beside the loss's, and beside torch-struct's."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from crf import AGREEMENT
from tables import Cell, Table
from timing import Opdock, Tensors, Timing, torch_milliseconds
from workloads import with_bio_constraints, workloads

TASKS = ["Marginals and their gradient", "Entropy", "One sample"]
MOST_PEER_ELEMENTS = 13e6  # torch-struct keeps steps x tags^3 numbers, so it gets only as many sequences as fit.
STEEP_DEVIATION = 100


def scores_of(inputs: Tensors) -> Tensors:
    return {name: inputs[name] for name in ("Emission", "Transition")}


def upstream_for(scores: Tensors) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(scores["Emission"].shape, np.float32)


def our_tasks(opdock: Opdock, scores: Tensors) -> list[Callable[[], Timing]]:
    def marginals_and_gradient() -> Timing:
        forward = opdock.time("crf_marginals", {}, scores, ["Marginals", "LogPartition"])
        arriving = scores | {"Marginals@GRAD": upstream_for(scores)}
        backward = opdock.time("crf_marginals_grad", {}, arriving, ["Emission@GRAD", "Transition@GRAD"])
        return replace(backward, milliseconds=forward.milliseconds + backward.milliseconds)

    noise = np.random.default_rng(2).random((1, *scores["Emission"].shape[:2]), np.float32)
    return [
        marginals_and_gradient,
        lambda: opdock.time("crf_entropy", {}, scores, ["Entropy"]),
        lambda: opdock.time("crf_sample", {}, scores | {"Noise": noise}, ["Paths"]),
    ]


def ratios(tasks: list[Callable[[], Timing]], bases: list[Callable[[], Timing]]) -> list[Cell]:
    return [task().milliseconds / base().milliseconds for task, base in zip(tasks, bases, strict=True)]


def beside_the_loss(opdock: Opdock) -> Table:
    title = "The distribution's ops, as multiples of the time of loss and gradients"
    table = Table(title, ["Workload", *TASKS])
    for each in workloads(opdock.rehearsal).values():
        inputs = each.tensors()
        table.add(each.name, *ratios(our_tasks(opdock, scores_of(inputs)), [partial(opdock.crf_loss, inputs)] * 3))
    return table


def on_steep_scores(opdock: Opdock) -> Table:
    title = f"The same ops with BIO constraints and a deviation of {STEEP_DEVIATION}, as multiples of their own time"
    table = Table(title, ["Workload", *TASKS])
    for each in workloads(opdock.rehearsal).values():
        plain = scores_of(inputs := each.tensors())
        steep = scores_of(with_bio_constraints(inputs, -np.inf)) | {"Emission": plain["Emission"] * STEEP_DEVIATION}
        table.add(each.name, *ratios(our_tasks(opdock, steep), our_tasks(opdock, plain)))
    return table


def torch_struct_tasks(scores: Tensors, device: str) -> list[Callable[[], Any]]:
    import torch
    import torch_struct

    emission, transition = (torch.tensor(scores[name], device=device, requires_grad=True) for name in scores)
    upstream = torch.tensor(upstream_for(scores), device=device)

    def chain() -> Any:
        """It takes a score for each step, next tag and tag."""
        moves = emission[:, 1:, :, None] + transition[2:].T
        moves[:, 0] += (emission[:, 0] + transition[0])[:, None]
        moves[:, -1] += transition[1][:, None]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch asks it for arg_constraints.
            return torch_struct.LinearChainCRF(moves)

    def marginals_and_gradient() -> Any:
        pairs = chain().marginals
        marginals = torch.cat([pairs[:, :1].sum(2), pairs.sum(3)], 1)
        return torch.autograd.grad(marginals, [emission, transition], upstream)[0]

    return [marginals_and_gradient, lambda: chain().entropy, lambda: chain().sample((1,))]


def beside_torch_struct(opdock: Opdock) -> Table:
    columns = ["Workload", "Sequences that torch-struct holds", *TASKS]
    table = Table("The same ops over torch-struct, on as many sequences as it can hold", columns)
    for each in workloads(opdock.rehearsal).values():
        sequences = min(each.sequences, int(MOST_PEER_ELEMENTS / (each.steps * each.tags**3)))
        if sequences == 0:
            table.add(each.name, "0", *[""] * len(TASKS))
            continue
        scores = scores_of(replace(each, sequences=sequences).tensors())
        ours = [task() for task in our_tasks(opdock, scores)]
        theirs = torch_struct_tasks(scores, opdock.peer_device)
        slopes, entropies = (task().detach().cpu().numpy() for task in theirs[:2])
        np.testing.assert_allclose(ours[0].outputs["Emission_GRAD"], slopes, atol=AGREEMENT)
        np.testing.assert_allclose(ours[1].outputs["Entropy"][:, 0], entropies, rtol=AGREEMENT)
        leads = [
            torch_milliseconds(peer, opdock.peer_device) / own.milliseconds
            for peer, own in zip(theirs, ours, strict=True)
        ]
        table.add(each.name, f"{sequences:,}", *leads)
    return table


def on_a_gpu(opdock: Opdock) -> Table:
    """Each call starts a process, and so the GPU. There is time for only a few."""
    table = Table("The distribution's ops, in ms", ["Workload", *TASKS])
    for name in ("ner", "onto"):
        scores = scores_of(workloads(opdock.rehearsal)[name].tensors())
        table.add(name, *(task().milliseconds for task in our_tasks(opdock, scores)))
    return table


def tables(opdock: Opdock) -> Iterator[Table]:
    quick = replace(opdock, keeps_outputs=False, seconds=min(opdock.seconds, 0.05))
    if opdock.device != "cpu":
        yield on_a_gpu(quick)
        return
    yield beside_the_loss(quick)
    yield on_steep_scores(quick)
    yield beside_torch_struct(opdock)

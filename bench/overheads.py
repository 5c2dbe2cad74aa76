"""What a small call costs, from the command line, from Python and from PyTorch."""

import statistics
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tables import Table
from timing import Opdock, median_milliseconds, torch_milliseconds
from workloads import WORKLOADS

CONFIGS = Path(__file__).resolve().parent.parent / "configs"
CALLS_IN_A_SAMPLE = 1000
TURNS = 5


def process_milliseconds(program: Path) -> float:
    command: list[str | Path] = [
        program,
        "run",
        CONFIGS / "huber_loss.json",
        "--inputs",
        CONFIGS / "inputs/huber_loss.json",
    ]
    return median_milliseconds(lambda: subprocess.check_output(command))


def python_microseconds() -> float:
    import opdock

    loss, x = opdock.ops.huber_loss, np.ones(8, np.float32)

    def calls() -> None:
        for _ in range(CALLS_IN_A_SAMPLE):
            loss(x, x)

    return median_milliseconds(calls) * 1000 / CALLS_IN_A_SAMPLE


def in_turns(ours: Callable[[], object], theirs: Callable[[], object], device: str) -> tuple[float, float]:
    """Our milliseconds, and theirs over ours."""
    turns = [[torch_milliseconds(run, device, seconds=0.1) for run in (ours, theirs)] for _ in range(TURNS)]
    return statistics.median(own for own, _ in turns), statistics.median(peer / own for own, peer in turns)


def crf_calls(name: str, device: str) -> Iterator[tuple[str, float, float]]:
    import torch
    import torchcrf
    from opdock.torch import CRF

    inputs = WORKLOADS[name].tensors()
    emission = torch.tensor(inputs["Emission"], device=device, requires_grad=True)
    labels = torch.tensor(inputs["Label"], device=device)
    mask = torch.ones_like(labels, dtype=torch.bool)
    ours, theirs = (crf(emission.shape[-1], batch_first=True).to(device) for crf in (CRF, torchcrf.CRF))
    yield (
        f"`CRF` on {name}, forward and backward",
        *in_turns(
            lambda: ours(emission, labels, mask).backward(), lambda: theirs(emission, labels, mask).backward(), device
        ),
    )

    def training_step(crf: torch.nn.Module) -> Callable[[], None]:
        learnt = (emission, *crf.parameters())

        def step() -> None:
            for tensor in learnt:
                tensor.grad = None
            (-crf(emission, labels, mask)).backward()

        return step

    yield f"`CRF` on {name}, as in a training step", *in_turns(training_step(ours), training_step(theirs), device)
    yield (
        f"`CRF.decode` on {name}",
        *in_turns(lambda: ours.decode(emission, mask), lambda: theirs.decode(emission, mask), device),
    )


def small_loss(name: str, device: str) -> tuple[str, float, float]:
    import opdock.torch
    import torch

    scores, targets = torch.randn(256, device=device, requires_grad=True), torch.rand(256, device=device)
    ours, theirs = (getattr(module, name) for module in (opdock.torch, torch.nn.functional))
    times = in_turns(lambda: ours(scores, targets).backward(), lambda: theirs(scores, targets).backward(), device)
    return f"`{name}` on 256 elements, forward and backward", *times


def small_calls(opdock: Opdock) -> Iterator[Table]:
    device = opdock.peer_device
    table = Table("Eager calls in PyTorch", ["What", "opdock, in ms", "Over pytorch-crf, or PyTorch's own"])
    for name in ("ner", "sentence"):
        for row in crf_calls(name, device):
            table.add(*row)
    for name in ("huber_loss", "binary_cross_entropy_with_logits"):
        table.add(*small_loss(name, device))
    yield table
    table = Table("Small calls", ["What", "Figure"])
    table.add("`opdock run` on a small config, the whole process, in ms", process_milliseconds(opdock.program))
    table.add("One small op from Python, in µs", python_microseconds())
    yield table

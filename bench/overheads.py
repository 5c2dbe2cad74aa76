"""What a small call costs, from the command line, from Python and from PyTorch."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tables import Table
from timing import Opdock, median_milliseconds, torch_milliseconds
from workloads import WORKLOADS

CONFIGS = Path(__file__).resolve().parent.parent / "configs"
CALLS_IN_A_SAMPLE = 1000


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


def eager_milliseconds(crf: Any, device: str) -> float:
    import torch

    inputs = WORKLOADS["ner"].tensors()
    emission = torch.tensor(inputs["Emission"], device=device, requires_grad=True)
    labels = torch.tensor(inputs["Label"], device=device)
    module = crf(emission.shape[-1], batch_first=True).to(device)
    mask = torch.ones_like(labels, dtype=torch.bool)
    return torch_milliseconds(lambda: module(emission, labels, mask).backward(), device)


def small_calls(opdock: Opdock) -> Iterator[Table]:
    import torchcrf
    from opdock.torch import CRF

    ours, theirs = (eager_milliseconds(crf, opdock.peer_device) for crf in (CRF, torchcrf.CRF))
    table = Table("Small calls", ["What", "Figure"])
    table.add("`opdock run` on a small config, the whole process, in ms", process_milliseconds(opdock.program))
    table.add("One small op from Python, in µs", python_microseconds())
    table.add("`opdock.torch.CRF` on ner, eager, forward and backward, in ms", ours)
    table.add("That, over pytorch-crf", theirs / ours)
    yield table

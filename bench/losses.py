"""The other losses, beside torch.compile and the speed of the memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tables import FAILED, Cell, Table
from timing import Opdock, Tensors, torch_milliseconds, unless_it_fails

AGREEMENT = 1e-4
CLASSES = 32_000


def compiled_milliseconds(
    loss: Callable[..., Any], inputs: Tensors, gradients: list[str], opdock: Opdock, ours: Any
) -> Cell:
    """Loss and gradients are one compiled graph, so that PyTorch too can fuse them."""
    import torch

    tensors = [torch.from_numpy(array).to(opdock.peer_device) for array in inputs.values()]
    positions = tuple(list(inputs).index(name) for name in gradients)
    backend = "aot_eager" if opdock.rehearsal else "inductor"  # On a CPU, inductor needs a C++ compiler.
    both = torch.compile(torch.func.grad_and_value(loss, positions), fullgraph=True, dynamic=False, backend=backend)
    torch.compiler.reset()

    def measure() -> float:
        np.testing.assert_allclose(ours, both(*tensors)[1].item(), rtol=AGREEMENT)
        return torch_milliseconds(lambda: both(*tensors), opdock.peer_device)

    return unless_it_fails(measure) or FAILED


def pointwise(opdock: Opdock) -> Table:
    import torch
    from torch.nn import functional

    size = 2**10 if opdock.rehearsal else 2**24 if opdock.device == "cpu" else 2**26
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, size), np.float32)
    p, labels = rng.random((2, size), np.float32)
    cases: dict[str, tuple[str, Tensors, list[str], Callable[..., Any]]] = {
        "huber_loss": ("Out", {"X": x, "Y": y}, ["X"], functional.huber_loss),
        "log_loss": (
            "Loss",
            {"Predicted": p, "Labels": labels},
            ["Predicted"],
            lambda p, y: (-y * (p + 1e-4).log() - (1 - y) * (1 - p + 1e-4).log()).mean(),
        ),
        "log_loss_with_logits": (
            "Loss",
            {"Logits": x, "Labels": labels},
            ["Logits"],
            functional.binary_cross_entropy_with_logits,
        ),
        "rank_loss": (
            "Out",
            {"Label": labels, "Left": x, "Right": y},
            ["Left", "Right"],
            lambda label, left, right: functional.binary_cross_entropy_with_logits(left - right, label),
        ),
    }
    a, b, c = (torch.from_numpy(array).to(opdock.peer_device) for array in (x, y, x.copy()))
    columns = ["Op", "opdock", "torch.compile", "Its bytes' rate, as a share of c = a + b"]
    table = Table(f"Mean loss and gradients of {size:,} elements, in ms", columns)
    for op, (output, inputs, gradients, peer) in cases.items():
        adding = torch_milliseconds(lambda: torch.add(a, b, out=c), opdock.peer_device)
        ours = opdock.time(op, {"reduction": "mean"}, inputs, [output], gradients)
        compiled = compiled_milliseconds(peer, inputs, gradients, opdock, ours.outputs[output])
        table.add(op, ours.milliseconds, compiled, (len(inputs) + len(gradients)) / ours.milliseconds / (3 / adding))
    return table


def cross_entropy(opdock: Opdock) -> Table:
    import torch

    rows = 2 if opdock.rehearsal else 1024 if opdock.device == "cpu" else 4096
    rng = np.random.default_rng(0)
    inputs: Tensors = {
        "Logits": rng.standard_normal((rows, CLASSES), np.float32),
        "Label": rng.integers(CLASSES, size=rows),
    }
    source, target = (
        torch.from_numpy(array).to(opdock.peer_device) for array in (inputs["Logits"], inputs["Logits"].copy())
    )
    copying = torch_milliseconds(lambda: target.copy_(source), opdock.peer_device)
    op = "label_smooth_cross_entropy"
    ours = opdock.time(op, {"reduction": "mean", "epsilon": 0.1}, inputs, ["Loss"], ["Logits"])

    def peer(logits: Any, labels: Any) -> Any:
        return torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)

    compiled = compiled_milliseconds(peer, inputs, ["Logits"], opdock, ours.outputs["Loss"])
    columns = ["Op", "opdock", "torch.compile", "As a multiple of copying the logits", "Workspace in bytes"]
    table = Table(f"Mean loss and gradient of {rows:,} x {CLASSES:,} logits, in ms", columns)
    table.add(op, ours.milliseconds, compiled, ours.milliseconds / copying, f"{ours.scratch_bytes:,}")
    return table


def beside_peers(opdock: Opdock) -> Iterator[Table]:
    yield pointwise(opdock)
    yield cross_entropy(opdock)

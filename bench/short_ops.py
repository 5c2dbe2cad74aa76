"""What the SDK makes of a few lines, beside PyTorch and beside slopes by hand."""

import ctypes
import functools
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from tables import Table
from timing import Opdock

AGREEMENT = 1e-3
TURNS = 15
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def in_turns(runs: list[Callable[[], object]]) -> list[float]:
    """The median milliseconds of each. They alternate, so that a slow spell slows all alike."""
    times: list[list[float]] = [[] for _ in runs]
    for run in runs:
        run()
    for _ in range(TURNS):
        for run, own in zip(runs, times, strict=True):
            run()
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in times]


def forward_and_backward(functions: list[Callable[..., Any]], x: Any, *more: Any) -> list[float]:
    import torch

    result = functions[0](x, *more)
    upstream = torch.randn_like(result) if result.dim() else None

    def slopes(function: Callable[..., Any]) -> Any:
        return torch.autograd.grad(function(x, *more), x, upstream)[0]

    for peer in functions[1:]:
        want = slopes(peer)
        torch.testing.assert_close(slopes(functions[0]), want, rtol=AGREEMENT, atol=AGREEMENT * want.abs().max().item())
    return in_turns([functools.partial(slopes, function) for function in functions])


def cross_entropy() -> Table:
    import opdock.torch
    import torch

    table = Table(
        "Cross entropy in eager PyTorch, forward and backward, in ms", ["Logits", "opdock", "PyTorch", "Ratio"]
    )
    for shape in [(65_536, 21), (8, 21, 128, 128)]:
        logits = torch.randn(shape, requires_grad=True)
        labels = torch.randint(shape[1], (shape[0], *shape[2:]))
        ours, theirs = forward_and_backward(
            [opdock.torch.cross_entropy, torch.nn.functional.cross_entropy], logits, labels
        )
        table.add(" x ".join(f"{size:,}" for size in shape), ours, theirs, theirs / ours)
    return table


def row_template(timed: Opdock) -> Table:
    import opdock.torch
    import torch

    def standardise(x: Any) -> Any:
        centred = x - x.mean(-1, keepdim=True)
        return centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True) + 1e-5)

    ours = opdock.torch.op("my_loss", host=opdock.Host([timed.program.parent.parent / "bench/row_template.so"]))
    columns = ["Elements", "In a row", "opdock", "Over eager", "Over torch.compile"]
    table = Table("The row template in PyTorch, forward and backward, in ms", columns)
    for elements in (2**20, 2**22):
        for size in (8, 21, 64, 100, 512, 4096, 32_768):
            torch.compiler.reset()
            compiled = torch.compile(standardise, fullgraph=True, dynamic=False)
            x = torch.randn(elements // size, size, requires_grad=True)
            own, eager, fused = forward_and_backward([ours, standardise, compiled], x)
            table.add(f"{elements:,}", f"{size:,}", own, eager / own, fused / own)
    return table


def value_alone(timed: Opdock) -> Table:
    timed = replace(timed, seconds=0.05, plugins=timed.program.parent.parent / "bench/value_alone.so")
    sizes = (2**14, 2**22)
    columns = ["Loss", *(f"{size:,} elements" for size in sizes)]
    table = Table("Mean loss and gradient of a value alone, as a multiple of the time with slopes by hand", columns)
    rng = np.random.default_rng(0)

    def ratio(loss: str, size: int) -> float:
        inputs = {"X": rng.standard_normal(size, np.float32), "Y": rng.random(size, np.float32)}
        turns = [
            [
                timed.time(f"{loss}_{form}", {"reduction": "mean"}, inputs, ["Out"], ["X"])
                for form in ("alone", "by_hand")
            ]
            for _ in range(3)
        ]
        alone, by_hand = (each.outputs["X@GRAD"] for each in turns[0])
        np.testing.assert_allclose(alone, by_hand, rtol=AGREEMENT, atol=AGREEMENT / size)
        return statistics.median(first.milliseconds / second.milliseconds for first, second in turns)

    for loss in ("huber", "logits", "pseudo_huber", "focal"):
        table.add(loss, *(ratio(loss, size) for size in sizes))
    return table


def keep_freed_memory() -> None:
    """Otherwise the heap's layout decides whose results get fresh pages, which cost as much as the kernels do."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_TRIM_THRESHOLD, 1 << 30)
    mallopt(M_MMAP_THRESHOLD, 1 << 25)  # The most that glibc allows.


def beside_peers(timed: Opdock) -> Iterator[Table]:
    # That setting cannot be undone, so it gets a process of its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), keep_freed_memory) as process:
        yield process.submit(cross_entropy).result()
        yield value_alone(timed)
        yield process.submit(row_template, timed).result()

"""Times opdock beside its peers, checks that they agree, and writes tables and charts."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import cliffs
import crf
import crf_distribution
import crf_limits
import feature_dicts
import frameworks
import gpu_targets
import losses
import overheads
import short_ops
import steep_scores
import training
from tables import FAILED, Table, median_of
from timing import Opdock

PARTS: dict[str, Callable[[Opdock], Iterator[Table]]] = {
    "threads": crf.threads,
    "crf": crf.beside_peers,
    "limits": crf_limits.tables,
    "distribution": crf_distribution.tables,
    "steep": steep_scores.sweep,
    "harder": crf.harder_inputs,
    "growth": crf.growth,
    "losses": losses.beside_peers,
    "sdk": short_ops.beside_peers,
    "overheads": overheads.small_calls,
    "frameworks": frameworks.tables,
    "training": training.beside_crfsuite,
    "sklearn": feature_dicts.beside_sklearn_crfsuite,
    "data": training.growth,
}
CPU_ONLY = {"threads", "limits", "sdk", "frameworks", "training", "sklearn", "data"}


def hardware(opdock: Opdock) -> str:
    if opdock.rehearsal:
        return "the CUDA harness, which is no GPU, so the times mean nothing"
    if opdock.device != "cpu":
        import torch

        return str(torch.cuda.get_device_name(opdock.device))
    fields = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"one core of {fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def keep_to_one_core() -> None:
    """Before the peers load, since they size their thread pools by it."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ |= {"OMP_NUM_THREADS": "1"}


def measure(opdock: Opdock, part: str, runs: int, chart_folder: Path | None) -> Iterator[Table]:
    if chart_folder:
        import charts

    if part == "cliffs":
        curves = cliffs.sweep(opdock, runs)
        yield cliffs.steepest_steps(curves)
        if chart_folder:
            charts.draw_sweeps(curves, chart_folder / f"sweeps-{opdock.device}.svg")
        return
    tables = []
    for same in zip(*[PARTS[part](opdock) for _ in range(runs)], strict=True):
        tables.append(median_of(same))
        yield tables[-1]
    if opdock.device != "cpu":
        yield from gpu_targets.judge(part, tables)
    if chart_folder and part == "crf" and not has_failure(tables):
        charts.draw_peers(tables[0], hardware(opdock), chart_folder / f"crf-{opdock.device}.svg")
    if chart_folder and part == "steep":
        charts.draw_deviations(tables[0], chart_folder / f"deviations-{opdock.device}.svg")


def has_failure(tables: list[Table]) -> bool:
    return any(FAILED in row for table in tables for row in table.rows)


def main(opdock: Opdock, parts: list[str], runs: int, folder: Path, with_charts: bool) -> int:
    # Left to choose, JAX would fall back to the CPU with only a warning.
    os.environ |= {"JAX_PLATFORMS": opdock.peer_device, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    folder.mkdir(parents=True, exist_ok=True)
    on_cpu = opdock.device == "cpu"
    peers = ", ".join(
        f"{peer} {version(peer)}" for peer in ["jax", "torch", "pytorch-crf"] + ["python-crfsuite"] * on_cpu
    )
    tables: list[Table] = []
    for part in (name for name in [*PARTS, "cliffs"] if name in parts and (on_cpu or name not in CPU_ONLY)):
        if on_cpu and part != "threads":
            keep_to_one_core()
        for table in measure(opdock, part, runs, folder if with_charts else None):
            print(table.markdown(), flush=True)
            tables.append(table)
            page = [f"On {hardware(opdock)}, with {peers}.\n", *(each.markdown() for each in tables)]
            (folder / f"results-{opdock.device}.md").write_text("\n".join(page))
    print(f"The results are in {folder / f'results-{opdock.device}.md'}")
    return 1 if has_failure(tables) else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opdock", type=Path, help="the program")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--parts", nargs="+", default=[*PARTS, "cliffs"], choices=[*PARTS, "cliffs"])
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many")
    parser.add_argument("--output", type=Path, default=Path("build/results"))
    parser.add_argument("--no-charts", action="store_true", help="do without matplotlib")
    parser.add_argument("--rehearse", action="store_true", help="with the harness's program: small sizes, and no GPU")
    given = parser.parse_args()
    timed = Opdock(given.opdock, given.device, seconds=0.01 if given.rehearse else 0.5, rehearsal=given.rehearse)
    sys.exit(main(timed, given.parts, given.runs, given.output, not given.no_charts))

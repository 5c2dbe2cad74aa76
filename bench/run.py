"""Times opdock beside its peers, checks that they agree, and writes tables and charts."""

import argparse
import os
import re
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import charts
import cliffs
import crf
import losses
import overheads
import training
from tables import Table, median_of
from timing import Opdock

PARTS: dict[str, Callable[[Opdock], Iterator[Table]]] = {
    "threads": crf.threads,
    "crf": crf.beside_peers,
    "harder": crf.harder_inputs,
    "growth": crf.growth,
    "losses": losses.beside_peers,
    "overheads": overheads.small_calls,
    "training": training.beside_crfsuite,
}
CPU_ONLY = {"threads", "training"}


def hardware(device: str) -> str:
    if device != "cpu":
        import torch

        return str(torch.cuda.get_device_name(device))
    fields = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"one core of {fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def keep_to_one_core() -> None:
    """Before the peers load, since they size their thread pools by it."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ |= {"OMP_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}


def main(opdock: Opdock, parts: list[str], runs: int, folder: Path) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    folder.mkdir(parents=True, exist_ok=True)
    on_cpu = opdock.device == "cpu"
    tables: list[Table] = []
    for part in (name for name in [*PARTS, "cliffs"] if name in parts and (on_cpu or name not in CPU_ONLY)):
        if on_cpu and part != "threads":
            keep_to_one_core()
        if part == "cliffs":
            curves = cliffs.sweep(opdock, runs)
            charts.draw_sweeps(curves, folder / f"sweeps-{opdock.device}.svg")
            made = [cliffs.steepest_steps(curves)]
        else:
            made = [median_of(same) for same in zip(*[list(PARTS[part](opdock)) for _ in range(runs)], strict=True)]
        print(*(table.markdown() for table in made), sep="\n", flush=True)
        if part == "crf":
            charts.draw_peers(made[0], hardware(opdock.device), folder / f"crf-{opdock.device}.svg")
        tables += made
    peers = ["jax", "torch", "pytorch-crf"] + ["python-crfsuite"] * on_cpu
    heading = f"On {hardware(opdock.device)}, with {', '.join(f'{peer} {version(peer)}' for peer in peers)}.\n"
    (folder / f"results-{opdock.device}.md").write_text("\n".join([heading, *(table.markdown() for table in tables)]))
    print(f"{heading}The tables and charts are in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opdock", type=Path, help="the program")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--parts", nargs="+", default=[*PARTS, "cliffs"], choices=[*PARTS, "cliffs"])
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many")
    parser.add_argument("--output", type=Path, default=Path("build/results"))
    given = parser.parse_args()
    main(Opdock(given.opdock, given.device), given.parts, given.runs, given.output)

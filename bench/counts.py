"""What can be counted of the CRF's CUDA kernels without a GPU: graph nodes, bytes, registers and spills."""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from tables import Table
from timing import Opdock
from workloads import WORKLOADS, Workload, workloads


def counts_of(program: Path, op: str, workload: Workload) -> dict[str, Any]:
    """The harness's report, with `traffic`: the bytes read and written, as a multiple of those of Emission."""
    with tempfile.NamedTemporaryFile("r") as file:
        environment = os.environ | {"OPDOCK_HARNESS_GPU": "h100", "OPDOCK_HARNESS_REPORT": file.name}
        Opdock(program, "cuda", seconds=0).crf_shapes([workload.request(op)], environment)
        report: dict[str, Any] = json.load(file)
    moved = sum(kernel["bytes_read"] + kernel["bytes_written"] for kernel in report["kernels"].values())
    return report | {"traffic": moved / (4 * workload.sequences * workload.steps * workload.tags)}


def table_of(program: Path, op: str, chosen: list[Workload]) -> Table:
    columns = ["Workload", "Nodes", "Bytes over Emission's", "Most blocks", "Most registers", "Spilled bytes"]
    table = Table(f"Counts for {op}", columns)
    for workload in chosen:
        report = counts_of(program, op, workload)
        kernels = report["kernels"].values()
        most = (str(max(kernel[figure] for kernel in kernels)) for figure in ("blocks", "registers", "spilled_bytes"))
        table.add(workload.name, report["graph_nodes"], report["traffic"], *most)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opdock", type=Path, help="the harness's program")
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    parser.add_argument("--small", action="store_true", help="at the sizes of a rehearsal")
    given = parser.parse_args()
    for op in ("loss", "viterbi"):
        print(table_of(given.opdock, op, [workloads(given.small)[name] for name in given.workloads]).markdown())

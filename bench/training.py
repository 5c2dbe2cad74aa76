"""From CoNLL-2000's raw files to a saved chunker, beside CRFsuite. It needs OPDOCK_DATA."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tables import Table
from timing import Opdock

HERE = Path(__file__).resolve().parent
# Of the trainers and epochs that docs/performance.md lists, this reaches an F1 of 0.936 soonest.
CRFSUITE_TRAINER = ("pa", "15")


def measured(command: list[str | Path]) -> tuple[Any, float, float]:
    """Its JSON report, its seconds, and its peak memory in MB. GNU time is small, so it adds none of ours to that."""
    start = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *command], capture_output=True, text=True, check=True)
    return json.loads(done.stdout), time.perf_counter() - start, int(done.stderr.split()[-1]) / 1000


def beside_crfsuite(opdock: Opdock) -> Iterator[Table]:
    if "OPDOCK_DATA" not in os.environ:
        return
    train, test = (Path(os.environ["OPDOCK_DATA"], "conll2000", name) for name in ("train.txt", "test.txt"))
    table = Table(
        "Training a CoNLL-2000 chunker", ["Trainer", "Seconds", "Without reading the file", "Peak MB", "Test F1"]
    )
    with tempfile.TemporaryDirectory() as folder:
        model, tenfold = Path(folder, "model"), Path(folder, "tenfold.txt")
        tenfold.write_text(10 * (train.read_text() + "\n"))
        for name, file in (("opdock", train), ("opdock, on ten copies of the data", tenfold)):
            words = [f"--data=train={file}", f"--data=test={test}", f"--output={model}", "--threads=1", "--json"]
            report, seconds, memory = measured(
                [opdock.program, "train", HERE.parent / "configs/train/conll2000.json", *words]
            )
            table.add(name, seconds, "", memory, f"{report['data']['test']['metrics']['f1']:.4f}")
        report, _, memory = measured(
            [sys.executable, HERE / "crfsuite_chunker.py", train, test, model, *CRFSUITE_TRAINER]
        )
        name = "CRFsuite's {}, for {} epochs".format(*CRFSUITE_TRAINER)
        table.add(name, report["seconds"], report["training_seconds"], memory, f"{report['f1']:.4f}")
    yield table

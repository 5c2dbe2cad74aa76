"""`opdock train`: a chunker beside CRFsuite's, which needs OPDOCK_DATA, and its cost as the data grows."""

import json
import os
import random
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


def svmlight(rows: int, features: int) -> str:
    draw = random.Random(0)
    lines = (" ".join(f"{number}:1" for number in sorted(draw.sample(range(1, features + 1), 20))) for _ in range(rows))
    return "".join(f"{draw.randrange(3)} qid:{row // 20} {line}\n" for row, line in enumerate(lines))


def csv(rows: int, columns: int) -> str:
    lines = (",".join(str(row * column % 7) for column in range(columns)) + f",{row % 3}\n" for row in range(rows))
    return "".join(f"pixel{column}," for column in range(columns)) + "@label\n" + "".join(lines)


def growth(opdock: Opdock) -> Iterator[Table]:
    table = Table("Training for 5 iterations, at ten times the size", ["What grows", "Time", "Peak memory"])
    cases = [
        ("SVMlight's rows, from 20,000", "mq2008", svmlight, (20_000, 100_000), (200_000, 100_000)),
        ("SVMlight's feature numbers, from a million", "mq2008", svmlight, (100_000, 10**6), (100_000, 10**7)),
        ("A CSV's rows, from 10,000", "digits", csv, (10_000, 100), (100_000, 100)),
        ("A CSV's columns, from 999", "digits", csv, (1000, 999), (1000, 9990)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "data")
        words = [f"--data=train={file}", f"--output={folder}/model", "--set=optimiser.iterations=5", "--threads=1"]
        for name, preset, text_of, *sizes in cases:
            costs = []
            for size in sizes:
                file.write_text(text_of(*size))
                costs.append(min(measured([opdock.program, "train", preset, *words, "--json"])[1:] for _ in range(3)))
            table.add(name, *(large / small for small, large in zip(*costs, strict=True)))
    yield table

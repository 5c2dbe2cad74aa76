"""Tests and times opdock on this machine's GPU, in under nine minutes. It writes summary.md and results.tar.gz."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from kit.machine import Machine
from kit.report import Report
from kit.stages import STAGES
from kit.steps import run_stage

SECONDS = 510


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--stages",
        type=lambda text: [int(number) for number in text.split(",")],
        nargs="+",
        default=[list(STAGES)],
        metavar="N",
        help="; ".join(f"{number}: {stage.title}" for number, stage in STAGES.items()),
    )
    parser.add_argument("--rehearse", action="store_true", help="on the CPU harness, at small sizes: this is no GPU")
    parser.add_argument("--seconds", type=float, default=SECONDS, help=f"for all chosen stages; by default, {SECONDS}")
    given = parser.parse_args()
    numbers = sorted({number for group in given.stages for number in group})
    if unknown := set(numbers) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}; they go from 1 to {len(STAGES)}")

    deadline = time.monotonic()
    machine = Machine(given.rehearse)
    os.environ |= machine.environment()
    with tempfile.TemporaryDirectory(prefix="opdock-kit-") as scratch:
        try:
            report = Report(given.output, Path(scratch), machine.describe())
        except OSError as error:
            parser.error(f"cannot write to {given.output}: {error.strerror}")
        shares = sum(STAGES[number].share for number in numbers)
        for number in numbers:
            # What a stage leaves of its time goes to the next.
            deadline += given.seconds * STAGES[number].share / shares
            side_by_side = STAGES[number].may_share and machine.shares_its_gpu()
            for result in run_stage(number, STAGES[number].steps(machine), deadline, report.folder, side_by_side):
                report.add(result)
        print(f"\n{report.summary(with_tables=False)}\nThe summary and the archive are in {given.output}")
        return 0 if report.passed() else 1

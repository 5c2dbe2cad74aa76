"""Runs a stage's steps, each as a process with a time limit, so that none can stop the next."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

PASSED, FAILED, SKIPPED, TIMED_OUT = "passed", "FAILED", "skipped", "TIMED OUT"
SKIP_STATUS = 77


@dataclass(frozen=True)
class Step:
    name: str
    command: Sequence[str | Path]
    share: float = 1
    """Of its stage's time."""
    environment: dict[str, str] = field(default_factory=dict)
    why_skipped: str = ""


@dataclass(frozen=True)
class Result:
    stage: int
    name: str
    verdict: str
    seconds: float
    remark: str
    """The last line that the step printed."""


def skip(reason: str) -> NoReturn:
    """For a step's own process."""
    print(reason)
    sys.exit(SKIP_STATUS)


def run_step(step: Step, seconds: float, folder: Path) -> tuple[str, str]:
    """Its working folder and its log are both in `folder`."""
    log = folder / "log.txt"
    with log.open("w") as output:
        try:
            process = subprocess.Popen(
                step.command,
                cwd=folder,
                env=os.environ | step.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return FAILED, str(error)
    try:
        verdict = {0: PASSED, SKIP_STATUS: SKIPPED}.get(process.wait(seconds), FAILED)
    except subprocess.TimeoutExpired:
        verdict = TIMED_OUT
    finally:
        # A process that hangs in the driver cannot be killed at once, so nothing waits for it for long.
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(1)
    lines = log.read_text(errors="replace").strip().splitlines() or [""]
    crashed = verdict == FAILED and process.returncode < 0
    return verdict, f"{signal.strsignal(-process.returncode)}, after: {lines[-1]}" if crashed else lines[-1]


def result_of(number: int, step: Step, seconds: float, folder: Path) -> Result:
    if step.why_skipped:
        return Result(number, step.name, SKIPPED, 0, step.why_skipped)
    start = time.monotonic()
    own_folder = folder / f"{number}-{re.sub(r'[^a-z0-9_]+', '-', step.name.lower())}"
    own_folder.mkdir()
    verdict, remark = run_step(step, seconds, own_folder)
    return Result(number, step.name, verdict, time.monotonic() - start, remark)


def run_stage(
    number: int, steps: Sequence[Step], deadline: float, folder: Path, side_by_side: bool = False
) -> Iterator[Result]:
    """In turn, a step may overrun its share, but each later one keeps half of its own."""
    if side_by_side:
        with ThreadPoolExecutor(len(steps)) as pool:
            yield from pool.map(lambda step: result_of(number, step, deadline - time.monotonic(), folder), steps)
        return
    for index, step in enumerate(steps):
        later = sum(each.share for each in steps[index + 1 :] if not each.why_skipped)
        yield result_of(number, step, (deadline - time.monotonic()) * (1 - later / (step.share + later) / 2), folder)

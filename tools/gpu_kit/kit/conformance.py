"""Runs the conformance suite on CUDA. It would start a thousand processes, so its commands go to one that stays."""

import importlib
import itertools
import os
import runpy
import sys
from pathlib import Path
from unittest import mock

from kit.resident import Resident


def main(home: str, part: str, *groups: str) -> None:
    """`part` is such as 0/5, for every fifth case from the first."""
    first, parts = map(int, part.split("/"))
    suite = Path(os.environ["OPDOCK_CONFORMANCE"])
    opdock = Resident(Path(home))
    sys.path.insert(0, str(suite))
    every_group = importlib.import_module("cases").GROUPS
    for name, cases in every_group.items():
        every_group[name] = lambda rng, cases=cases: itertools.islice(cases(rng), first, None, parts)
    sys.argv = ["run.py", "opdock", *groups, "--device", "cuda"]
    with mock.patch("subprocess.run", lambda command, **_: opdock.run(command[1:])):
        runpy.run_path(str(suite / "run.py"), run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs the conformance suite on CUDA. It would start a thousand processes, so its commands go to one that stays."""

import os
import runpy
import sys
from pathlib import Path
from unittest import mock

from kit.resident import Resident


def main(home: str, *groups: str) -> None:
    suite = Path(os.environ["OPDOCK_CONFORMANCE"])
    opdock = Resident(Path(home))
    sys.path.insert(0, str(suite))
    sys.argv = ["run.py", "opdock", *groups, "--device", "cuda"]
    with mock.patch("subprocess.run", lambda command, **_: opdock.run(command[1:])):
        runpy.run_path(str(suite / "run.py"), run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs many opdock commands in one process, so that the GPU starts once."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path


def as_input(words: Sequence[str | Path]) -> str:
    return "".join(f"{word}\n" for word in words) + "\n"


class Resident:
    def __init__(self, home: Path) -> None:
        self._program = home / "bin/opdock"
        self._process: subprocess.Popen[str] | None = None

    def run(self, words: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
        """All that the command printed is in `stderr`."""
        pipe = subprocess.PIPE
        process = self._process or subprocess.Popen(
            [self._program], stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
        assert process.stdin and process.stdout
        process.stdin.write(as_input(words))
        process.stdin.flush()
        printed = ""
        for line in process.stdout:
            if ending := re.fullmatch(r"exit status (\d+)\n", line):
                self._process = process
                if "CUDA failed" in printed:  # A fault on a GPU sticks to its process.
                    self.close()
                return subprocess.CompletedProcess(words, int(ending[1]), "", printed)
            printed += line
        self._process = None
        return subprocess.CompletedProcess(words, process.wait() or -1, "", printed)

    def close(self) -> None:
        if self._process:
            self._process.communicate()
        self._process = None

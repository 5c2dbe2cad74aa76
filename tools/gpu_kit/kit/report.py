"""The summary and the archive. Both are written again after each step, so a run that is cut off leaves what it had."""

import html
import json
import tarfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from kit.steps import FAILED, PASSED, SKIPPED, TIMED_OUT, Result

LONGEST_REMARK = 200


def as_cell(text: str) -> str:
    return html.escape(text[:LONGEST_REMARK], quote=False).replace("|", "\\|")


class Report:
    def __init__(self, output: Path, scratch: Path, heading: str) -> None:
        self.folder = scratch / "results"
        self._output = output
        self._heading = heading
        self._results: list[Result] = []
        self.folder.mkdir()
        output.mkdir(parents=True, exist_ok=True)
        self._write()
        print(heading, flush=True)

    def add(self, result: Result) -> None:
        print(f"{result.stage}  {result.name}: {result.verdict}, in {result.seconds:.0f} s", flush=True)
        self._results.append(result)
        self._write()

    def passed(self) -> bool:
        return all(result.verdict in (PASSED, SKIPPED) for result in self._results)

    def summary(self, with_tables: bool = True) -> str:
        verdicts = Counter(result.verdict for result in self._results)
        lines = ["# The opdock GPU kit", "", self._heading, ""]
        lines += ["| Stage | Step | Verdict | Seconds | Its last line |", "|---|---|---|---|---|"]
        lines += [
            f"| {each.stage} | {each.name} | {each.verdict} | {each.seconds:.0f} | {as_cell(each.remark)} |"
            for each in self._results
        ]
        failed = verdicts[FAILED] + verdicts[TIMED_OUT]
        lines += ["", f"{verdicts[PASSED]} passed, {failed} failed, {verdicts[SKIPPED]} skipped", ""]
        lines += [page.read_text() for page in sorted(self.folder.glob("*/*.md")) if with_tables]
        return "\n".join(lines)

    def _write(self) -> None:
        (self.folder / "results.json").write_text(json.dumps([asdict(each) for each in self._results], indent=1))
        for folder in (self.folder, self._output):
            (folder / "summary.md").write_text(self.summary())
        partial = self._output / "results.partial"
        with tarfile.open(partial, "w:gz") as archive:
            archive.add(self.folder, self.folder.name)
        partial.replace(self._output / "results.tar.gz")

"""Results, as Markdown."""

import statistics
import sys
from dataclasses import dataclass, field

Cell = str | float
FAILED = "failed"


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]] = field(default_factory=list)

    def add(self, *cells: Cell) -> None:
        """The row is printed at once, so that a run which is cut off leaves what it had."""
        self.rows.append(list(cells))
        named = (f"{column}: {text_of(cell)}" for column, cell in zip(self.columns, cells, strict=True))
        print(f"{self.title}. {'; '.join(named)}", file=sys.stderr, flush=True)

    def column(self, name: str) -> list[Cell]:
        return [row[self.columns.index(name)] for row in self.rows]

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *([text_of(cell) for cell in row] for row in self.rows)]
        return f"{self.title}:\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def text_of(cell: Cell) -> str:
    """A number has three digits."""
    return cell if isinstance(cell, str) else f"{float(f'{cell:.3g}'):,.12g}"


def median_of(runs: tuple[Table, ...]) -> Table:
    """Cell by cell, so that each ratio is one that was taken within a run."""

    def median(cells: tuple[Cell, ...]) -> Cell:
        texts = [cell for cell in cells if isinstance(cell, str)]
        return texts[0] if texts else statistics.median(map(float, cells))

    rows = zip(*(run.rows for run in runs), strict=True)
    return Table(runs[0].title, runs[0].columns, [[median(cells) for cells in zip(*row, strict=True)] for row in rows])

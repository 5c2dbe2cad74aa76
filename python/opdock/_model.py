"""Models from `opdock train`."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from opdock import _native
from opdock._rows import Rows
from opdock._span import Span

PathLike = str | os.PathLike[str]


class TrainingWarning(UserWarning):
    """The data may not mean what it was read as, or training stopped before it had converged."""


class Model:
    """A trained model, from `train` or `load_model`. Any threads may use it at once.

    Its data is a list of sentences, each a list of tokens; or columns by name, as in a dict or a DataFrame.
    """

    def __init__(self, native: _native.Model, host: _native.Host) -> None:
        self._native, self._host = native, host  # The host must outlive the model.
        facts = self.describe(0)
        self._reads_items: bool = facts["reads_items"]
        self.columns: list[str] = [column["name"] for column in facts["columns"]]
        """Those that it reads."""
        self.classes: list[str] = facts["classes"]
        """In the order of `marginals`. There are none if it predicts a number."""
        self.report: dict[str, Any] | None = json.loads(native.report() or "null")
        """What `opdock train --json` prints. A model that was loaded has none."""

    def predict(self, data: Any) -> Any:
        """A list with the class or number of each row. For sentences, it gives one such list for each."""
        rows, (values, _, _) = self._run(data, _native.Extra.none)
        return rows.parted(values)

    def marginals(self, data: Any) -> Any:
        """An array [rows, classes] of probabilities. For sentences, it gives a list with one for each."""
        if not self.classes:
            raise _native.BadCallError("the model predicts a number, so it has no probabilities")
        rows, (_, marginals, _) = self._run(data, _native.Extra.marginals)
        return rows.parted(np.reshape(marginals, (rows.count, len(self.classes))))

    def spans(self, data: Any) -> list[list[Span]]:
        """The entities of each sentence, with their probabilities."""
        rows, (_, _, spans) = self._run(data, _native.Extra.spans)
        found = iter([Span(*each) for each in sentence] for sentence in spans)
        return list(found) if rows.lengths is None else [next(found) if length else [] for length in rows.lengths]

    def describe(self, strongest: int = 20) -> dict[str, Any]:
        """What `opdock describe --json` prints, with this many features and transitions."""
        facts: dict[str, Any] = json.loads(self._native.describe(strongest))
        return facts

    def save(self, file: PathLike) -> None:
        self._native.save(file)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._content(),), {"report": self.report}

    def _content(self) -> bytes:
        with TemporaryDirectory() as folder:
            self.save(file := Path(folder) / "model")
            return file.read_bytes()

    def _run(self, data: Any, extra: _native.Extra) -> tuple[Rows, tuple[Any, Any, Any]]:
        rows = Rows(data, self.columns, self._reads_items)
        if rows.count == 0:
            return rows, ([], [], [])
        with _naming_what_was_left_out([rows]):
            values, marginals, spans, doubts = self._native.predict(rows.native, extra)
        for doubt in doubts:
            warnings.warn(doubt, TrainingWarning, stacklevel=3)
        return rows, (values, marginals, spans)


def _unpickled(content: bytes) -> Model:
    """Stored pickles name this function."""
    from opdock import load_model

    with TemporaryDirectory() as folder:
        (file := Path(folder) / "model").write_bytes(content)
        return load_model(file)


@contextmanager
def _naming_what_was_left_out(given: list[Rows]) -> Iterator[None]:
    try:
        yield
    except _native.BadDataError as error:
        raise _native.BadDataError(str(error) + "".join(rows.left_out for rows in given)) from None


def show_step(name: str, step: int, objective: float) -> None:
    print(f"{name} {step}, objective {objective:.7g}", file=sys.stderr)


def train(
    host: _native.Host,
    config: PathLike | Mapping[str, Any],
    splits: Mapping[str, Any],
    settings: Mapping[str, Any],
    encoding: str,
    on_step: Callable[[str, int, float], None] | None,
    warn: Callable[[str], None],
    reads_items: bool = False,
) -> Model:
    def dumped(value: Any) -> str:
        return json.dumps(value, default=lambda each: each.tolist() if hasattr(each, "tolist") else os.fspath(each))

    given = {name: each for name, each in splits.items() if each is not None}
    rows = {
        name: Rows(each, (), reads_items) for name, each in given.items() if not isinstance(each, str | os.PathLike)
    }
    source, text = ("the config", dumped(config)) if isinstance(config, Mapping) else (config, "")
    changes = [(key, dumped(value)) for key, value in settings.items()]
    sources = {name: rows[name].native if name in rows else each for name, each in given.items()}
    with _naming_what_was_left_out(list(rows.values())):
        return Model(_native.Model.train(host, source, text, changes, sources, encoding, warn, on_step), host)

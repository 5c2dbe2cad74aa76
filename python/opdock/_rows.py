"""Data in memory, in the forms that people keep it in, as rows for a model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from opdock import _native

_EMPTY_CELLS = {"None", "nan", "<NA>", "NaT"}


def _is_list(value: Any) -> bool:
    return not isinstance(value, str | int | float | bytes | Mapping) and isinstance(value, Collection)


def _texts(cells: Iterable[Any]) -> list[str]:
    def text_of(cell: Any) -> str:
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        return "" if text in _EMPTY_CELLS and not isinstance(cell, bytes) else text

    return [cell if isinstance(cell, str) else text_of(cell) for cell in cells]


def _sentences(data: Iterable[Any]) -> list[list[Any]]:
    sentences = list(data)
    if any(isinstance(each, str | bytes | Mapping) or not isinstance(each, Iterable) for each in sentences):
        raise _native.BadCallError("give a list of sentences, each of them a list, as in [['Oslo', 'sleeps']]")
    return [list(each) for each in sentences]


def _named_columns(table: Any) -> dict[str, list[Any]]:
    columns = {}
    for name in getattr(table, "column_names", getattr(table, "columns", table)):
        cells = table[name]
        if isinstance(cells, str) or not isinstance(cells, Iterable):
            raise _native.BadCallError(f"the column {name!r} must be a list, with an entry for each row or sentence")
        cells = list(cells.values() if isinstance(cells, Mapping) else cells)  # As DataFrame.to_dict() gives them.
        # A data set of Hugging Face holds classes as numbers, with -1 for none, and knows their names.
        kind = table.features[name] if hasattr(table, "column_names") and hasattr(table, "features") else None
        if classes := getattr(getattr(kind, "feature", kind), "names", None):
            named = dict(enumerate(classes)).get
            cells = [list(map(named, each)) if _is_list(each) else named(each) for each in cells]
        columns[str(name)] = cells
    return columns


def _columns_of_sentences(columns: dict[str, list[Any]], names: Sequence[str]) -> dict[str, list[Any]]:
    """None, if the data is a table that only happens to have lists. The first is the likeliest to hold the tokens."""
    listed = {name: cells for name, cells in columns.items() if any(map(_is_list, cells))}
    read, flat = {name.casefold() for name in names}, {name.casefold() for name in columns if name not in listed}
    if read <= flat if read else len(listed) == 1 and len(flat) > 1:
        return {}

    def rank(name: str) -> tuple[bool, int]:
        is_known = name.casefold() in read | {"item", "token", "tokens", "word", "words"}
        return is_known, 0 if is_known else sum(len(each) for each in listed[name] if _is_list(each))

    return {name: listed[name] for name in sorted(listed, key=rank, reverse=True)}


def _columns_of(data: Any, names: Sequence[str], reads_items: bool) -> dict[str, list[Any]]:
    """`names` are those that the model reads, if it has been trained."""
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise _native.BadCallError(f"the data is a {type(data).__name__}; give columns by name, or a list of sentences")
    if hasattr(data, "tocsr"):
        raise _native.BadCallError("a sparse matrix has no feature numbers; write it with dump_svmlight_file")
    if hasattr(data, "columns") or hasattr(data, "column_names") or isinstance(data, Mapping):
        return _named_columns(data)
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "fiu":
        if data.shape[1] != len(names):
            wanted = f"the model reads {len(names)}" if names else "they have no names; give a dict of columns"
            raise _native.BadCallError(f"the array has {data.shape[1]} columns, but {wanted}")
        return dict(zip(names, data.T.tolist(), strict=True))
    entries = list(data)
    if entries and all(isinstance(each, Mapping) for each in entries) and not reads_items:
        return {str(name): [each.get(name) for each in entries] for name in dict.fromkeys(chain(*entries))}
    sentences = _sentences(entries)
    if reads_items:
        return {"item": sentences}
    widths = {len(token) if _is_list(token) else 0 for token in chain(*sentences)}
    if len(widths) > 1 or any(isinstance(token, Mapping) for token in chain(*sentences)):
        raise _native.BadCallError("every token must be a string, or every one a tuple of as many cells")
    if width := max(widths, default=0):
        return {f"column{at}": [[token[at] for token in each] for each in sentences] for at in range(width)}
    return {names[0] if len(names) == 1 else "tokens": sentences}


class Rows:
    """A column holds a cell for each row, or else a list of cells for each sentence."""

    def __init__(self, data: Any, names: Sequence[str] = (), reads_items: bool = False) -> None:
        self.native = _native.Rows()
        self.lengths: list[int] | None = None
        """Of the sentences, if there are any."""
        self.left_out = ""
        """Says why, for a column that may have been meant for the model."""
        columns = _columns_of(data, names, reads_items)
        listed = _columns_of_sentences(columns, names)
        if listed:
            self._add_sentences(listed, reads_items)
        for name, cells in {} if listed else columns.items():
            self.native.add_column(name, _texts(cells))
        self.count = max(map(len, columns.values()), default=0) if self.lengths is None else sum(self.lengths)

    def _add_sentences(self, columns: dict[str, list[Any]], reads_items: bool) -> None:
        first = next(iter(columns))
        for name, sentences in columns.items():
            lengths = [len(each) if _is_list(each) else -1 for each in sentences]
            if -1 in lengths and name == first:
                raise _native.BadDataError(f"sentence {lengths.index(-1)} of {name!r} is no list, as the others are")
            self.lengths = lengths if self.lengths is None else self.lengths
            if lengths != self.lengths:
                self.left_out += f"; {name!r} was left out, because {_difference(lengths, self.lengths)} in {first!r}"
            elif name == "item" and (reads_items or not all(isinstance(each, str) for each in chain(*sentences))):
                self.native.add_items(sentences)
            else:
                self.native.add_column(name, _texts(chain(*sentences)))
        self.native.offsets = [0, *accumulate(filter(None, self.lengths or []))]

    def parted(self, answers: Any) -> Any:
        """From an answer for each row, in the form of the data."""
        if self.lengths is None:
            return answers
        return [answers[start:end] for start, end in pairwise([0, *accumulate(self.lengths)])]


def _difference(lengths: list[int], wanted: list[int]) -> str:
    if len(lengths) != len(wanted):
        return f"it has {len(lengths)} sentences, and there are {len(wanted)}"
    at = next(at for at, each in enumerate(lengths) if each != wanted[at])
    if lengths[at] < 0:
        return f"its sentence {at} is no list, and that is one"
    return f"its sentence {at} has {lengths[at]} entries, and that has {wanted[at]}"

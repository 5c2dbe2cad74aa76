"""The entities that decoded tags mark, each with its probability."""

import numpy as np
import torch
from torch import Tensor

from opdock._span import Span
from opdock.torch._constraints import OUTSIDE, TagNames, parts_of
from opdock.torch._function import ops

_LETTERS, _OPENING, _CLOSING = "BIMELSU", "BSU", "ELSU"


class SpanTags:
    """What the tags' names say. No letter has two meanings, so the scheme need not be named."""

    def __init__(self, names: TagNames, num_tags: int) -> None:
        parts = parts_of(names, _LETTERS, "any scheme")
        if len(parts) != num_tags:
            raise ValueError(f"there are {len(parts)} names for {num_tags} tags")
        self._types = [kind for _, kind in parts]
        self._is_inside = np.array([letter != OUTSIDE for letter, _ in parts])
        stays_open = self._is_inside & [letter not in _CLOSING for letter, _ in parts]
        goes_on = self._is_inside & [letter not in _OPENING for letter, _ in parts]
        kinds = np.array(self._types)
        self._continues = stays_open[:, None] & goes_on & (kinds[:, None] == kinds)
        """By a tag and then the next: whether they are in one entity."""

    def spans_in(self, paths: Tensor, scores: Tensor, transition: Tensor, live: Tensor | None) -> list[list[Span]]:
        """`paths` is [batch, steps], with -1 where there is no tag. The rest are as the ops take them."""
        every_tag = paths.cpu().numpy()
        rows = np.flatnonzero(every_tag >= 0)
        tags, sequences = every_tag.reshape(-1)[rows], rows // paths.shape[1]
        joins = self._continues[tags[:-1], tags[1:]] & (sequences[:-1] == sequences[1:])
        is_inside = self._is_inside[tags]
        firsts = np.flatnonzero(is_inside & ~np.append(False, joins)[: len(tags)])
        lasts = np.flatnonzero(is_inside & ~np.append(joins, False)[: len(tags)])

        def on_device(array: np.ndarray) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(scores.device)

        probabilities = ops.crf_span_probability(
            scores,
            transition,
            on_device(rows[firsts]),
            on_device(tags[is_inside]),
            on_device(np.append(0, np.cumsum(lasts + 1 - firsts))),
            Mask=live,
            TagsBefore=on_device(~self._continues.T[tags[firsts]]),
            TagsAfter=on_device(~self._continues[tags[lasts]]),
        )
        owners = sequences[firsts]
        steps_before = np.searchsorted(sequences, owners)
        columns = (owners, firsts - steps_before, lasts + 1 - steps_before, tags[firsts], probabilities)
        found: list[list[Span]] = [[] for _ in paths]
        for owner, start, end, tag, probability in zip(*(column.tolist() for column in columns), strict=True):
            found[owner].append(Span(start, end, self._types[tag], probability))
        return found

"""Finds where a sequence's own tags, its gold path, break a CRF's rules."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

_START, _END, _FIRST_MOVE = range(3)
_REMEDY = (
    "Mend the tags: an entity that a window cuts, or that is in IOB1, must begin with its B- tag. "
    "Or allow it in the constraints, or leave the step out with the mask"
)


def _first_break(allowed: NDArray[np.bool_], path: Sequence[tuple[int, int | None, NDArray[np.bool_]]]) -> str | None:
    """The path has each live step's number, its tag if that is known, and what is open there."""
    reachable, before = allowed[_START], "start a sequence"
    for step, tag, is_open in path:
        name = f"the tag {tag}" if tag is not None else "any candidate" if is_open.ndim else "any tag"
        wanted = np.ones_like(reachable) if tag is None else np.arange(len(reachable)) == tag
        if is_open.ndim and not (wanted := wanted & is_open).any():
            lacking = "no tag is" if tag is None else f"{name} is not"
            return f"step {step}: {lacking} a candidate with an emission above -inf. Mend the candidates, or the mask"
        if tag is not None and not is_open.any():
            return f"step {step}: {name} has an emission of -inf. Mend the tag, or the emissions"
        possible = reachable & wanted
        if not possible.any():
            return f"step {step}: it is forbidden for {name} to {before}. {_REMEDY}"
        if step == path[-1][0] and not (possible & allowed[_END]).any():
            return f"step {step}: it is forbidden for {name} to end a sequence. {_REMEDY}"
        reachable = allowed[_FIRST_MOVE:][possible].any(0)
        before = f"follow {'what is possible' if tag is None else name} at step {step}"
    return None


def explain_infinite_loss(
    is_open: Tensor, transition: Tensor, tags: Tensor | None, mask: Tensor | None, ignored: int, unknown: int | None
) -> str:
    """All but `transition` start with [batch, steps].

    `is_open` says whether each step's tag has an emission above -inf. With candidates, it says so of each of them.
    """
    allowed = (transition != -np.inf).cpu().numpy()
    live = np.ones(is_open.shape[:2], bool) if mask is None else mask.cpu().numpy()
    labels = np.zeros(live.shape, int) if tags is None else tags.cpu().numpy()
    is_known = np.full(live.shape, tags is not None and (is_open.dim() == 2 or unknown is not None))
    if tags is not None:
        live, is_known = live & (labels != ignored), is_known & (labels != unknown)
    breaks = []
    for sequence, open_steps in enumerate(is_open.cpu().numpy()):
        path = [
            (step, int(labels[sequence, step]) if is_known[sequence, step] else None, open_steps[step])
            for step in np.flatnonzero(live[sequence]).tolist()
        ]
        if cause := _first_break(allowed, path):
            breaks.append(f"sequence {sequence}, {cause}")
    if not breaks:
        return "the log-likelihood is -inf: the scores overflow, or -inf emissions leave an unknown step no tag"
    return (
        f"the log-likelihood is -inf for {len(breaks)} of {len(live)} sequences, which teach nothing. In {breaks[0]}."
    )

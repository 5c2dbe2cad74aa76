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


def _first_break(allowed: NDArray[np.bool_], path: Sequence[tuple[int, int | None, float]]) -> str | None:
    """The path has each live step's number, its tag if that is known, and that tag's emission."""
    reachable, before = allowed[_START], "start a sequence"
    for step, tag, emission in path:
        name = "any tag" if tag is None else f"the tag {tag}"
        if tag is not None and emission == -np.inf:
            return f"step {step}: {name} has an emission of -inf. Mend the tag, or the emissions"
        possible = reachable if tag is None else reachable & (np.arange(len(reachable)) == tag)
        if not possible.any():
            return f"step {step}: it is forbidden for {name} to {before}. {_REMEDY}"
        if step == path[-1][0] and not (possible & allowed[_END]).any():
            return f"step {step}: it is forbidden for {name} to end a sequence. {_REMEDY}"
        reachable = allowed[_FIRST_MOVE:][possible].any(0)
        before = f"follow {'what is possible' if tag is None else name} at step {step}"
    return None


def explain_infinite_loss(
    gold_scores: Tensor, transition: Tensor, tags: Tensor, mask: Tensor | None, ignored: int, unknown: int | None
) -> str:
    """All but `transition` are [batch, steps]."""
    allowed = (transition != -np.inf).cpu().numpy()
    live = tags != ignored if mask is None else mask & (tags != ignored)
    breaks = []
    for sequence, steps in enumerate(zip(live.tolist(), tags.tolist(), gold_scores.tolist(), strict=True)):
        numbered = enumerate(zip(*steps, strict=True))
        path = [(step, None if tag == unknown else tag, score) for step, (counts, tag, score) in numbered if counts]
        if cause := _first_break(allowed, path):
            breaks.append(f"sequence {sequence}, {cause}")
    if not breaks:
        return "the log-likelihood is -inf: the scores overflow, or -inf emissions leave an unknown step no tag"
    return (
        f"the log-likelihood is -inf for {len(breaks)} of {len(tags)} sequences, which teach nothing. In {breaks[0]}."
    )

"""Which tags may start, end and follow each other, from their names."""

from collections.abc import Sequence

import torch
from torch import Tensor

# The letters that begin a span, go on with it, end it, and are a whole span.
_SCHEMES = {"BIO": "BI", "IOB2": "BI", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
_OUTSIDE = "O"


def tag_constraints(tags: Sequence[str], scheme: str = "BIO") -> Tensor:
    """A bool tensor [D + 2, D] of what is allowed: the first tags, the last tags, and the moves from each tag.

    A tag is "O", a letter of the scheme, or that letter with a type, as in "B-PER" or "B_PER".
    """
    letters = _SCHEMES.get(scheme.upper())
    if letters is None:
        raise ValueError(f"there is no scheme {scheme!r}; the choices are {', '.join(_SCHEMES)}")
    for tag in tags:
        if tag.upper() != _OUTSIDE and (not tag or tag[0].upper() not in letters or tag[1:2] not in ("", "-", "_")):
            raise ValueError(
                f"the tag {tag!r} is not of the scheme {scheme}: it must be O, or start with {' or '.join(letters)}; "
                "pass O for a padding tag"
            )
    parts = [(tag[0].upper(), tag[2:]) for tag in tags]

    def leaves_span_open(letter: str) -> bool:
        return letter in letters[:2]

    def continues_span(letter: str) -> bool:
        return letter in letters[1:3]

    def may_stop(letter: str) -> bool:
        return letters == "BI" or not leaves_span_open(letter)

    starts = [not continues_span(letter) for letter, _ in parts]
    ends = [may_stop(letter) for letter, _ in parts]
    moves = [
        [leaves_span_open(a) and kind_a == kind_b if continues_span(b) else may_stop(a) for b, kind_b in parts]
        for a, kind_a in parts
    ]
    return torch.tensor([starts, ends, *moves], dtype=torch.bool)

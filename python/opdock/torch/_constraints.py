"""Which tags may start, end and follow each other, from their names."""

import warnings
from collections.abc import Iterable, Mapping
from operator import index
from typing import Any

import torch
from torch import Tensor

# The letters that begin a span, go on with it, end it, and are a whole span.
_SCHEMES = {"BIO": "BI", "IOB2": "BI", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
OUTSIDE = "O"

TagNames = Iterable[str] | Mapping[str, int] | Mapping[int, str]


def _in_order(tags: Iterable[Any]) -> list[str]:
    if isinstance(tags, set | frozenset):
        warnings.warn("a set has no fixed order, so it cannot say which tag has which number", stacklevel=4)
    mapping = getattr(tags, "mapping", tags)  # A dict's keys or values have its order too.
    if not isinstance(mapping, Mapping):
        return list(tags)
    if all(hasattr(number, "__index__") for number in mapping.values()):
        numbered = [(index(number), tag) for tag, number in mapping.items()]
    elif all(str(number).removeprefix("-").isdigit() for number in mapping):  # JSON makes its keys into text.
        numbered = [(int(number), tag) for number, tag in mapping.items()]
    else:
        return list(tags)
    numbers = sorted(number for number, _ in numbered)
    if numbers != list(range(len(numbers))):
        raise ValueError(f"the tags must have each number from 0 to {len(numbers) - 1} once, but they have {numbers}")
    return [tag for _, tag in sorted(numbered)]


def parts_of(tags: TagNames, letters: str, scheme: str) -> list[tuple[str, str]]:
    """Each tag's letter and type, in the order of their numbers."""
    names = _in_order(tags)
    for tag in names:
        if tag.upper() != OUTSIDE and (not tag or tag[0].upper() not in letters or tag[1:2] not in ("", "-", "_")):
            raise ValueError(
                f"the tag {tag!r} is not of {scheme}: it must be O, or start with {' or '.join(letters)}; "
                "pass O for a padding tag"
            )
    return [(tag[0].upper(), tag[2:]) for tag in names]


def tag_constraints(tags: TagNames, scheme: str = "BIO") -> Tensor:
    """A bool tensor [D + 2, D] of what is allowed: the first tags, the last tags, and the moves from each tag.

    A tag is "O", a letter of the scheme, or that letter with a type, as in "B-PER" or "B_PER". The tags come
    in the order of their numbers, or as a dict between them and their numbers, such as `label2id` or `id2label`.
    """
    letters = _SCHEMES.get(scheme.upper())
    if letters is None:
        raise ValueError(f"there is no scheme {scheme!r}; the choices are {', '.join(_SCHEMES)}")
    parts = parts_of(tags, letters, f"the scheme {scheme}")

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
    # On the meta device, where large models are built, a tensor has no values.
    device = "cpu" if torch.empty(0).is_meta else None
    return torch.tensor([starts, ends, *moves], dtype=torch.bool, device=device)

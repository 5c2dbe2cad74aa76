from typing import NamedTuple


class Span(NamedTuple):
    """An entity. `start` and `end` slice its sentence's tags, so only steps whose mask is on are counted."""

    start: int
    end: int
    type: str
    probability: float

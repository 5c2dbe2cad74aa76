"""Tells functions when the host has moved their ops to another version."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary

from opdock import _native


class Follower(Protocol):
    def _switch_to(self, op: _native.Op) -> None: ...


F = TypeVar("F", bound=Follower)


@dataclass
class _Followed:
    live: _native.LiveOp
    seen: _native.Op | None = None


class Followers:
    def __init__(self) -> None:
        self._followed: WeakKeyDictionary[Follower, _Followed] = WeakKeyDictionary()

    def add(self, follower: F, live: _native.LiveOp) -> F:
        followed = _Followed(live)
        self._update(follower, followed)
        self._followed[follower] = followed
        self._update(follower, followed)  # A reload may have come in between.
        return follower

    def update(self) -> None:
        for reference in self._followed.keyrefs():  # Unlike a loop over the dictionary, that takes no turns with `add`.
            if (follower := reference()) is not None:
                self._update(follower, self._followed[follower])

    def _update(self, follower: Follower, followed: _Followed) -> None:
        # Another thread may switch it meanwhile, so each goes on until what it has put in place is the newest.
        seen = followed.seen
        while (op := followed.live.pin()).identity() != (seen and seen.identity()):
            follower._switch_to(op)
            seen = followed.seen = op


class Namespace(Generic[F]):
    """Has each op as an attribute."""

    def __init__(self, find: Callable[[str], F], names: Callable[[], list[str]]) -> None:
        self.__find = find
        self.__names = names

    def __getattr__(self, name: str) -> F:
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            function = self.__find(name)
        except _native.Error as error:
            # With `obj` and no `name`, Python adds no guess of its own to the message.
            raise AttributeError(str(error), obj=self) from None
        setattr(self, name, function)
        return function

    def __dir__(self) -> list[str]:
        return self.__names()

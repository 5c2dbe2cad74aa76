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
        for follower, followed in self._followed.copy().items():
            self._update(follower, followed)

    def _update(self, follower: Follower, followed: _Followed) -> None:
        op = followed.live.pin()
        if followed.seen is None or op.identity() != followed.seen.identity():
            follower._switch_to(op)
            followed.seen = op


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
            raise AttributeError(str(error)) from None
        setattr(self, name, function)
        return function

    def __dir__(self) -> list[str]:
        return self.__names()

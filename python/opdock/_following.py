"""Keeps functions on the best version of their ops."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary

from opdock import _native
from opdock._schema import Schema


class Follower(Protocol):
    def _switch_to(self, op: _native.Op) -> None: ...


F = TypeVar("F", bound=Follower)


@dataclass
class _Choice:
    name: str
    versions: str
    op: _native.Op


class Followers:
    def __init__(self, host: _native.Host) -> None:
        self._host = host
        self._choices: WeakKeyDictionary[Follower, _Choice] = WeakKeyDictionary()

    def add(self, follower: F, name: str, version: str | None) -> F:
        """Without a version, it takes the newest, and stays within that major version."""
        op = self._host.op(name, version or "")
        follower._switch_to(op)
        choice = self._choices[follower] = _Choice(name, version or Schema(op).version.partition(".")[0], op)
        self._update(follower, choice)  # A reload may have come in between.
        return follower

    def update(self) -> None:
        for follower, choice in self._choices.copy().items():
            self._update(follower, choice)

    def _update(self, follower: Follower, choice: _Choice) -> None:
        with contextlib.suppress(_native.Error):  # If no version remains, the loaded one keeps serving.
            op = self._host.op(choice.name, choice.versions)
            if op.identity() != choice.op.identity():
                follower._switch_to(op)
                choice.op = op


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

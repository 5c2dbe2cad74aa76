"""Finds plugins, loads pipelines, and keeps both up to date."""

import atexit
import json
import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opdock import _model, _native
from opdock._following import F, Followers, Namespace
from opdock._function import Function
from opdock._installation import HOME, plugin_places
from opdock._model import Model, PathLike, TrainingWarning
from opdock._pipeline import Pipeline
from opdock._schema import Schema


@dataclass(frozen=True)
class Event:
    kind: str
    """loaded, rejected, removed, swapped, rolled_back or unloaded."""
    file: Path
    message: str

    def __str__(self) -> str:
        return f"{self.kind} {self.file}: {self.message}"


class Host:
    """A set of plugins. It starts with `plugins`, OPDOCK_PLUGIN_PATH, those from pip, and opdock's own."""

    def __init__(
        self,
        plugins: Iterable[PathLike] = (),
        *,
        threads: int | None = None,
        allow_world_writable_plugins: bool = False,
    ) -> None:
        self._threads = _native.available_cores() if threads is None else threads
        self._listeners: list[Callable[[Event], object]] = []
        announce = weakref.WeakMethod(self._announce)

        def listener(kind: str, file: Path, message: bytes) -> None:
            if method := announce():
                method(Event(kind, file, message.decode(errors="replace")))

        places = plugin_places()
        self._places = [str(Path(place).absolute()) for place in places if Path(place).exists()]
        self._native = _native.Host(HOME, places, self._threads, allow_world_writable_plugins, listener)
        self._followers = Followers()
        self._namespaces: list[Namespace[Any]] = []
        self.ops = self._namespace(self.op)
        """Each op as a function, such as `ops.huber_loss`."""
        for place in reversed([plugins] if isinstance(plugins, str | os.PathLike) else list(plugins)):
            self.add_plugins(place)

    def add_plugins(self, place: PathLike) -> list[str]:
        """Puts a folder or file at the front of the search path, and returns the names of its ops.

        It raises if the place is missing or is a bad file. `plugins()` says why a folder's files were skipped.
        """
        found = json.loads(self._native.add_plugins(place))
        if found["skipped"] and not Path(place).is_dir():
            raise _native.BadFileError("{file}: {reason}".format(**found["skipped"][0]))
        self._places = list(dict.fromkeys([str(Path(place).absolute()), *self._places]))
        names = [name for plugin in found["plugins"] for name in plugin["ops"]]
        self._followers.update()
        # Unlike a reload, this may move a name on to another major version.
        for namespace in self._namespaces:
            for name in names:
                if vars(namespace).pop(name, None):
                    getattr(namespace, name)
        return names

    def plugins(self) -> dict[str, list[dict[str, Any]]]:
        """What `opdock list --json` prints: the plugins, and each file that was skipped, with the reason."""
        found: dict[str, list[dict[str, Any]]] = json.loads(self._native.plugins())
        return found

    def describe(self, name: str, version: str | None = None) -> dict[str, Any]:
        """What `opdock describe --json` prints."""
        return Schema(self._native.op(name, version or "")).facts

    def op(self, name: str, version: str | None = None) -> Function:
        """`version` is such as "1", "1.2" or "1.2.3". Without it, the function keeps to the newest major version."""
        return self._follow(Function(self._threads), name, version)

    def load(self, pipeline: PathLike | Mapping[str, Any], device: str = "cpu") -> Pipeline:
        """Plans a pipeline, from its file or its parsed JSON. On a GPU, each run copies its inputs and outputs."""
        if isinstance(pipeline, Mapping):
            return Pipeline(self._native.parse(json.dumps(pipeline, default=os.fspath), device))
        return Pipeline(self._native.load(pipeline, device))

    def load_model(self, file: PathLike) -> Model:
        """Reads a model that `opdock train` or `Model.save` wrote."""
        return Model(_native.Model.load(self._native, file), self._native)

    def train(
        self,
        config: PathLike | Mapping[str, Any],
        data: Any,
        *,
        dev: Any = None,
        test: Any = None,
        settings: Mapping[str, Any] | None = None,
        encoding: str = "UTF-8",
        verbose: bool = False,
    ) -> Model:
        """As `opdock train`. `config` is a preset's name, a file or its parsed JSON.

        Each split is a file's path, or data as a `Model` takes it, with its labels. `dev` stops training early, and
        `test` is only scored. `settings` change the config's "train", as in {"parameters.weights.l1": 0.1}.
        """
        splits, on_step = {"train": data, "dev": dev, "test": test}, _model.show_step if verbose else None

        def warn(text: str) -> None:
            warnings.warn(text, TrainingWarning, stacklevel=4)

        return _model.train(self._native, config, splits, settings or {}, encoding, on_step, warn)

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """The listener runs on the thread that loads or reloads. Call the result to end that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def reload(self) -> None:
        """Looks at every plugin, pipeline and constant now. A bad file changes nothing, and becomes an event."""
        self._native.reload()
        self._followers.update()

    def watch(self) -> None:
        """Reloads whenever something changes, on a thread of its own. A forked child does not inherit this."""
        _watching.add(self)
        self._native.watch()

    def unwatch(self) -> None:
        """Ends that. A listener must not call it."""
        self._native.unwatch()
        _watching.discard(self)

    def _follow(self, follower: F, name: str, version: str | None) -> F:
        return self._followers.add(follower, self._native.live_op(name, version or ""))

    def _namespace(self, find: Callable[[str], F]) -> Namespace[F]:
        namespace = Namespace(find, lambda: [name for each in self.plugins()["plugins"] for name in each["ops"]])
        self._namespaces.append(namespace)
        return namespace

    def _announce(self, event: Event) -> None:
        self._followers.update()
        for listener in self._listeners.copy():
            listener(event)


_watching: set[Host] = set()


# A watching thread must call no Python once the interpreter is ending.
def _stop_watching() -> None:
    for host in _watching.copy():
        host._native.unwatch()


os.register_at_fork(after_in_child=_watching.clear)
atexit.register(_stop_watching)

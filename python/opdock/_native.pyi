import os
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, Literal

_Type = tuple[str, Sequence[int]]  # A dtype's name, and a shape with -1 where it is unknown.
_Path = str | os.PathLike[str]

version: str
CONSTANT: int
ASK_AGAIN: int

class Error(RuntimeError): ...
class BadCallError(Error): ...
class BadDataError(Error): ...
class BadFileError(Error): ...
class DeviceError(Error): ...
class LimitError(Error): ...
class NotFoundError(Error): ...
class OutOfMemoryError(Error): ...
class PluginError(Error): ...

class GradientWiring:
    """As in opdock/gradient_wiring.h."""

    reads: list[tuple[Literal["input", "output", "upstream"], int]]
    attributes: list[int | None]
    gradients: list[int | None]
    upstreams: list[int | None]
    offered: list[int | None]

class Op:
    """One build of one op. It keeps its plugin loaded."""

    def json(self) -> str: ...
    def gradient(self) -> Op | None: ...
    def gradient_wiring(self) -> GradientWiring | None: ...
    def differentiated_input(self, output: int, /) -> int | None: ...
    def identity(self) -> int:
        """The same for handles to the same build, while one of them lives."""

class LiveOp:
    def pin(self) -> Op: ...

class Pipeline:
    def run(self, inputs: dict[str, Any], /) -> dict[str, Any]: ...
    def constants(self) -> dict[str, _Type]: ...
    def inputs(self) -> dict[str, _Type]: ...
    def outputs(self) -> dict[str, _Type]: ...
    def nodes(self) -> list[tuple[str, str, Path]]: ...

class Rows:
    offsets: list[int]

    def add_column(self, name: str, cells: list[str], /) -> None: ...
    def add_items(self, sentences: Sequence[Any], /) -> None: ...

class Extra(Enum):
    none = 0
    marginals = 1
    spans = 2

class Model:
    """As TrainedModel in opdock/training.h."""

    @staticmethod
    def load(host: Host, file: _Path, /) -> Model: ...
    @staticmethod
    def train(
        host: Host,
        config: _Path,
        config_text: str,
        settings: list[tuple[str, str]],
        splits: dict[str, _Path | Rows],
        encoding: str,
        warn: Callable[[str], None],
        on_step: Callable[[str, int, float], None] | None,
        /,
    ) -> Model: ...
    def save(self, file: _Path, /) -> None: ...
    def report(self) -> str: ...
    def describe(self, strongest: int, /) -> str: ...
    def feature_weights(self) -> list[tuple[str, str, float]]: ...
    def transition_weights(self) -> list[tuple[str, str, float]]: ...
    def predict(self, rows: Rows, extra: Extra, /) -> tuple[list[Any], Any, list[Any], list[str]]:
        """The labels or numbers, the marginals, the spans, and any warnings."""

class Host:
    def __init__(
        self,
        home: _Path,
        places: list[str],
        threads: int,
        world_writable: bool,
        listener: Callable[[str, Path, bytes], None],
        /,
    ) -> None: ...
    def add_plugins(self, place: _Path, /) -> str: ...
    def plugins(self) -> str: ...
    def op(self, name: str, version: str, /) -> Op: ...
    def live_op(self, name: str, version: str, /) -> LiveOp: ...
    def load(self, file: _Path, device: str, /) -> Pipeline: ...
    def parse(self, json: str, device: str, /) -> Pipeline: ...
    def reload(self) -> None: ...
    def watch(self) -> None: ...
    def unwatch(self) -> None: ...

class Function:
    def _use(self, op: Op, keywords: Sequence[str], usual_outputs: Sequence[int], threads: int, /) -> None: ...
    def __call__(self, *inputs: Any, **named: Any) -> Any: ...

class FaultRecord:
    """A status record on a GPU, and a copy of it that can be read without waiting."""

    def __init__(self, op: Op, device: str, /) -> None: ...
    def is_raised(self) -> bool: ...
    def check(self) -> None:
        """Raises and clears the fault. The device must be idle."""

class RawCall:
    """An op bound to types and attributes. Lists follow the op's own, with None or 0 for what is absent."""

    def __init__(
        self,
        op: Op,
        inputs: Sequence[_Type | None],
        attributes: tuple[Any, ...],
        wanted: Sequence[str],
        device: str,
        threads: int,
        /,
    ) -> None: ...
    def output_types(self) -> list[_Type | None]: ...
    def workspace_size(self) -> int: ...
    def run(
        self, inputs: Sequence[int], outputs: Sequence[int], workspace: int, stream: int, fault: FaultRecord | None
    ) -> None: ...

class TensorOp:
    """An op on PyTorch's CPU tensors. A set of ports has a bit for each. Both methods give None for other tensors."""

    def __init__(self, op: Op, keywords: Sequence[str], /) -> None: ...
    def run(self, inputs: tuple[Any, ...], settings: tuple[Any, ...], wanted: int, /) -> tuple[Any, ...] | None:
        """A tensor for each output, or None where it is not computed. The inputs must have memory."""
    def call(
        self, given: tuple[Any, ...], named: dict[str, Any], wanted: int, varying: int, /
    ) -> tuple[Any, Any] | None:
        """A whole call, if it is an ordinary one. `varying` adds to the inputs that require a gradient.

        If none does, it gives what `run` would, and None. For a scalar loss whose gradients one pass can find, it gives
        the loss, the tensors to save, the gradients to hold, the attributes and the varying set; and then those inputs.
        The inputs are always saved. Large gradients follow them there, and none is then held.
        """

class XlaOffer:
    """Compiled functions can call the op by this name, while the offer lives. A build without XLA's header has none."""

    name: str
    def __init__(self, op: Op, /) -> None: ...

def xla_handler() -> object: ...
def unsaved(slopes: tuple[Any, ...], /) -> tuple[Any, ...] | None:
    """Saved slopes as `scaled` takes them, unknown to autograd. None unless they are ordinary CPU tensors."""

def scaled(slopes: tuple[Any, ...], upstream: Any, factor: float, parts_of_last: tuple[Any, ...], /) -> Any:
    """None, and each slope multiplied in place by both numbers. It is None if the gradient op must run instead.

    The slopes are those of `TensorOp.call`. The last is cut into the shapes of `parts_of_last`, if there are any.
    """

def negate_finite(loss: Any, /) -> bool:
    """Negates a loss of `TensorOp.call` in place, and returns whether it is finite."""

def joined_rows(parts: tuple[Any, ...], allowed: Any) -> Any:
    """All their rows, with no gradient, and -inf where not allowed. None unless they are ordinary CPU tensors."""

def survey(inputs: tuple[Any, ...], /) -> int:
    """A bit for each tensor that requires a gradient, or -1 unless all are plain tensors that have memory."""

def kept_rows(numbers: Any, mask: Any) -> list[list[int]]: ...
def write_tensors(file: _Path, arrays: dict[str, Any], /) -> None: ...
def available_cores() -> int: ...
def infer(
    op: Op, inputs: Sequence[_Type | None], attributes: tuple[Any, ...], /
) -> list[tuple[str, list[tuple[int, int, int]]] | None]:
    """Each dimension is (input, axis, plus), as in the ABI's set_dim."""

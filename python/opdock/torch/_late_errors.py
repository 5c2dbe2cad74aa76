"""Bad data on a GPU, which a call cannot report at once without waiting for the device."""

import weakref
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from opdock import _native
from opdock._schema import Schema

_records: dict[tuple[_native.Op, torch.device], tuple[_native.FaultRecord, Callable[[], object]]] = {}
"""Each keeps its op loaded, since its kernels may still be queued. Beside it is a weak reference to its user."""
_captured: set[object] = set()
"""A CUDA graph may run its kernels at any time, and nothing says when it has gone."""
_on_their_way: deque[tuple[torch.cuda.Event, Tensor, Callable[[Tensor], None]]] = deque()


def when_on_cpu(facts: Tensor, judge: Callable[[Tensor], None]) -> None:
    """Judges a few numbers now if they are on the CPU. A GPU's are copied, and judged in a later call."""
    if not facts.is_cuda:
        judge(facts)
        return
    with torch.cuda.device(facts.device):
        if torch.cuda.is_current_stream_capturing():
            return
        copy = torch.empty(facts.shape, dtype=facts.dtype, device="cpu", pin_memory=True)
        arrival = torch.cuda.Event()
        copy.copy_(facts, non_blocking=True)
        arrival.record()
    _judge_arrivals()
    _on_their_way.append((arrival, copy, judge))


def _judge_arrivals(wait: bool = False) -> None:
    while True:
        try:
            arrival, copy, judge = _on_their_way.popleft()
        except IndexError:
            return
        if not wait and not arrival.query():
            _on_their_way.appendleft((arrival, copy, judge))
            return
        arrival.synchronize()
        judge(copy)


def record_for(op: _native.Op, user: object, device: torch.device) -> _native.FaultRecord:
    """Raises first, if an earlier call of the op is known to have met bad data."""
    is_capturing = torch.cuda.is_current_stream_capturing()
    if is_capturing:
        _captured.add(user)
    if (op, device) not in _records:
        if not is_capturing and any(other() is None for _, other in _records.copy().values()):
            check_errors()
        _records.setdefault((op, device), (_native.FaultRecord(op, str(device)), weakref.ref(user)))
    record = _records[op, device][0]
    if record.is_raised() and not is_capturing:
        check_errors()
    return record


def check_errors() -> None:
    """Waits for the GPUs that opdock has used, and gives any error or warning about data that was sent there."""
    _judge_arrivals(wait=True)
    records = _records.copy()
    unused = [key for key, (_, user) in records.items() if user() is None]
    for device in {device for _, device in records}:
        torch.cuda.synchronize(device)
    messages = []
    for (op, _), (record, _) in records.items():
        try:
            record.check()
        except _native.BadDataError as error:
            messages.append(f"{Schema(op).title}: {error}")
    for key in unused:
        _records.pop(key, None)
    if messages:
        raise _native.BadDataError(f"{messages[0]} (in an earlier call on the GPU, which gave NaN for it)")

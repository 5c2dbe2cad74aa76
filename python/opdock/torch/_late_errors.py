"""Bad data on a GPU, which a call cannot report at once without waiting for the device."""

import torch

from opdock import _native

_records: dict[tuple[_native.Op, torch.device], _native.LateFault] = {}


def record_for(op: _native.Op, device: torch.device) -> _native.LateFault:
    """Raises first, if an earlier call of the op is known to have met bad data."""
    record = _records.get((op, device))
    if record is None:
        record = _records.setdefault((op, device), _native.LateFault(str(device)))
    if record.is_raised() and not torch.cuda.is_current_stream_capturing():
        check_errors()
    return record


def check_errors() -> None:
    """Waits for the GPUs that opdock has used, and raises if a kernel there met a bad label, offset or length."""
    records = _records.copy()
    for device in {device for _, device in records}:
        torch.cuda.synchronize(device)
    messages = [message for (op, _), record in records.items() if (message := record.take(op))]
    if messages:
        raise _native.Error(f"{messages[0]} (in an earlier call on the GPU, which gave NaN for it)")

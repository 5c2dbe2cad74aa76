"""What PyTorch is doing around a call."""

import torch
from torch import Tensor
from torch.autograd import forward_ad

from opdock import _native

_transforms_are_active = torch._C._are_functorch_transforms_active
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_includes_key = torch._C._dispatch_tls_is_dispatch_key_included
_jit_trace = torch._C._get_tracing_state


def is_transforming() -> bool:
    """Whether a transform of torch.func, or forward mode, is on."""
    return _transforms_are_active() or forward_ad._current_level >= 0


def is_observed() -> bool:
    """Whether a tracer or a dispatch mode must see each op."""
    is_traced_early = _has_function_mode() and _includes_key(torch._C.DispatchKey.PreDispatch)
    return bool(is_traced_early or _dispatch_modes() or _jit_trace())


def is_jit_tracing() -> bool:
    """As it does for the exporter of `dynamo=False`."""
    return not torch.compiler.is_compiling() and bool(_jit_trace())


def _is_in_onnx_export() -> bool:
    return torch.onnx.is_in_onnx_export()


# Dynamo would answer False by itself. This is `assume_constant_result`, without the seconds that importing it takes.
_is_in_onnx_export._dynamo_marked_constant = True  # type: ignore[attr-defined]


def is_exporting_onnx() -> bool:
    return (torch.compiler.is_compiling() or _jit_trace() is not None) and _is_in_onnx_export()


def are_plain(*tensors: Tensor | None) -> bool:
    """Whether Python may simply read their values."""
    return (
        not (torch.compiler.is_compiling() or _transforms_are_active() or is_observed())
        and _native.survey(tensors) >= 0
    )

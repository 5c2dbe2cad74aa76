"""Chooses how a call reaches its kernel: directly, through autograd, through a transform, or into a graph."""

import torch

from opdock import _native
from opdock.torch import _custom_op, _eager, _onnx, _transforms
from opdock.torch._build import Build, Settings, Tensors
from opdock.torch._context import is_exporting_onnx, is_observed, is_transforming


def run(build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
    """Differentiable in every way that the op's tables allow. `wanted` has a bit for each output."""
    if is_exporting_onnx():
        return _onnx.run(build, inputs, settings, wanted)
    if build.wiring:
        wanted |= build.wiring.needed_outputs
    if torch.compiler.is_compiling():
        return _custom_op.run(build, inputs, settings, wanted)
    if is_transforming():
        if _transforms.can_serve():
            return _transforms.run(build, inputs, settings, wanted)
        return _custom_op.run(build, inputs, settings, wanted)
    varying = _native.survey(inputs)
    if varying < 0 or is_observed():
        return _transforms.run_unwrapped(build, inputs, settings, wanted) or _custom_op.run(
            build, inputs, settings, wanted
        )
    if varying and torch.is_grad_enabled():
        return _eager.run((build, settings, wanted), *inputs)
    return build.compute(inputs, settings, wanted)


def run_bare(build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
    """For a caller that sees to the derivatives itself."""
    if _native.survey(inputs) < 0 or is_observed():
        return _transforms.run_unwrapped(build, inputs, settings, wanted) or _custom_op.run(
            build, inputs, settings, wanted
        )
    return build.compute(inputs, settings, wanted)

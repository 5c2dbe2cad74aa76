"""Derivatives beyond a plugin's last gradient op, from the op's definition."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from opdock import _native
from opdock.torch._build import Build, Settings, Tensors
from opdock.torch._definitions import NotDefinedError, is_defined, run_definition

_Function = Callable[[Tensors], Tensors]


def can_serve(build: Build) -> bool:
    return build.wiring is None and build.order > 0 and is_defined(build.root[1])


def pull_back(build: Build, inputs: Tensors, settings: Settings, upstreams: Tensors, needed: Sequence[bool]) -> Tensors:
    try:
        return _pull_back(_defined(build, build.order, settings), inputs, upstreams, needed)
    except NotDefinedError as error:
        raise _native.BadCallError(f"{build.lack_of_gradient()} for {error}") from None


def push_forward(build: Build, inputs: Tensors, outputs: Tensors, settings: Settings, tangents: Tensors) -> Tensors:
    """Pulling back is linear in what arrives, so pulling back through it again gives its transpose."""
    is_moving = [each is not None for each in tangents]
    zeros = tuple(None if each is None else torch.zeros_like(each) for each in outputs)
    return _pull_back(
        lambda upstreams: pull_back(build, inputs, settings, upstreams, is_moving),
        zeros,
        tangents,
        [each is not None for each in zeros],
    )


def _pull_back(function: _Function, inputs: Tensors, upstreams: Tensors, needed: Sequence[bool]) -> Tensors:
    def weighed(varying: dict[int, Tensor]) -> Any:
        outputs = function(tuple(varying.get(index, each) for index, each in enumerate(inputs)))
        pairs = zip(outputs, upstreams, strict=True)
        return sum(
            (output * upstream).sum() for output, upstream in pairs if output is not None and upstream is not None
        )

    subjects = {index: each for index, each in enumerate(inputs) if each is not None and needed[index]}
    if all(each is None for each in upstreams):
        return (None,) * len(inputs)
    slopes = torch.func.grad(weighed)(subjects)
    return tuple(slopes.get(index) for index in range(len(inputs)))


def _defined(build: Build, order: int, settings: Settings) -> _Function:
    """The op that lies `order` gradient ops from the build's root."""
    if order == 0:
        return lambda inputs: run_definition(build.root[1], inputs, settings, 0)
    wiring = build.lineage[order - 1]
    forward = _defined(build, order - 1, wiring.forward_settings(settings))

    def gradients(given: Tensors) -> Tensors:
        read = dict(zip(wiring.reads, given, strict=True))
        inputs = wiring.forward_inputs(given)
        upstreams = tuple(read.get(("upstream", index)) for index in range(len(wiring.upstreams)))
        slopes = _pull_back(forward, inputs, upstreams, [slope is not None for slope in wiring.slopes])
        by_output = dict(zip(wiring.slopes, slopes, strict=True))
        return tuple(by_output.get(index) for index in range(len(wiring.gradient_schema.outputs)))

    return gradients

"""Forward-mode derivatives, from an op's gradient op and its second derivative."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch._C import _functorch

from opdock import _native
from opdock._schema import GRADIENT
from opdock.torch import _higher_orders, _routes
from opdock.torch._build import Build, Settings, Tensors
from opdock.torch._wiring import types_of

_MOST_BACKWARD_PASSES = 4096
_PASSES_AT_ONCE = 64


class Tangents:
    """Of one call's outputs, given those of its inputs."""

    def __init__(self, build: Build, inputs: Tensors, outputs: Tensors, settings: Settings) -> None:
        self._build = build
        self._inputs = inputs
        self._outputs = outputs
        self._settings = settings

    def along(self, tangents: Tensors, wanted: int) -> list[Tensor | None]:
        outputs = self._outputs
        asked = [
            index
            for index, each in enumerate(outputs)
            if each is not None and each.is_floating_point() and wanted >> index & 1
        ]
        if not asked:
            return [None] * len(outputs)
        if _higher_orders.can_serve(self._build):
            return list(_higher_orders.push_forward(self._build, self._inputs, outputs, self._settings, tangents))
        if self._is_gradient_along(tangents, asked):
            found = self._of_gradients(tangents, asked)
        else:
            gradient, wiring = self._build.differentiable()
            for index in asked:
                if wiring.upstreams[index] is None:
                    raise _native.BadCallError(wiring.dead_end(self._build.schema.output_names[index]))
            elements = sum(each.numel() for index in asked if (each := outputs[index]) is not None)
            # What the second derivative gives has no derivative of its own.
            by_passes = (
                not gradient.wiring
                or elements == 1
                or (_is_differentiated_again() and elements <= _MOST_BACKWARD_PASSES)
            )
            if by_passes and elements > _MOST_BACKWARD_PASSES:
                raise _native.LimitError(
                    f"{self._build.schema.title}: it has no second derivative, so forward mode takes a backward pass "
                    f"for each of its {elements} output elements, and the limit is {_MOST_BACKWARD_PASSES}"
                )
            found = (
                {index: self._by_passes(tangents, index) for index in asked}
                if by_passes
                else self._by_transposing(tangents, asked)
            )
        return [found.get(index) for index in range(len(outputs))]

    def _pull_back(self, upstreams: Sequence[Tensor | None], needed: Sequence[bool]) -> list[Tensor | None]:
        gradient, wiring = self._build.differentiable()
        saved = wiring.to_save(self._inputs, self._outputs)
        return wiring.pull_back(
            partial(_routes.run, gradient), saved, self._settings, types_of(self._outputs), upstreams, needed
        )

    def _by_passes(self, tangents: Tensors, index: int) -> Tensor:
        """Each element's tangent is its gradient times the inputs' tangents."""
        output = self._outputs[index]
        assert output is not None

        def tangent_at(position: Tensor) -> Tensor:
            one_hot = (
                (torch.arange(output.numel(), device=output.device) == position).to(output.dtype).reshape(output.shape)
            )
            upstreams = [one_hot if at == index else None for at in range(len(self._outputs))]
            slopes = self._pull_back(upstreams, [each is not None for each in tangents])
            terms = [
                (a.to(output.dtype) * b).sum()
                for a, b in zip(slopes, tangents, strict=True)
                if a is not None and b is not None
            ]
            return torch.stack(terms).sum().to(output.dtype)

        positions = torch.arange(output.numel(), device=output.device)
        if output.numel() <= 1:
            return tangent_at(positions).reshape(output.shape) if output.numel() else torch.zeros_like(output)
        return torch.vmap(tangent_at, chunk_size=_PASSES_AT_ONCE)(positions).reshape(output.shape)

    def _by_transposing(self, tangents: Tensors, asked: list[int]) -> dict[int, Tensor | None]:
        """The gradient op is linear in what arrives, and the second derivative has the transpose of that map."""
        gradient, wiring = self._build.differentiable()
        wiring.wanted_for([each is not None for each in tangents])
        types = types_of(self._outputs)
        arriving = [
            None if each is None or taker is None else torch.zeros_like(each)
            for each, taker in zip(self._outputs, wiring.upstreams, strict=True)
        ]
        inputs = wiring.gradient_inputs(wiring.to_save(self._inputs, self._outputs), types, arriving)
        directions = {slope: each for slope, each in zip(wiring.slopes, tangents, strict=True) if each is not None}
        upstreams = tuple(directions.get(index) for index in range(len(gradient.subjects)))
        takers = {wiring.upstreams[index]: index for index in asked}
        # Only the types of the gradient op's outputs are used, and its inputs have those.
        like_outputs = tuple(None if subject is None else inputs[subject] for subject in gradient.subjects)
        second = Tangents(gradient, inputs, like_outputs, wiring.gradient_settings(self._settings))
        slopes = second._pull_back(upstreams, [index in takers for index in range(len(inputs))])
        return {index: slopes[taker] for taker, index in takers.items() if taker is not None}

    def _is_gradient_along(self, tangents: Tensors, asked: list[int]) -> bool:
        """Whether the outputs are gradients, and each tangent is of their subjects or of a gradient that arrives."""
        subjects, names = self._build.subjects, self._build.schema.input_names
        is_second = self._build.order > 1
        return (
            not is_second
            and all(subjects[index] is not None for index in asked)
            and all(
                each is None or index in subjects or names[index].endswith(GRADIENT)
                for index, each in enumerate(tangents)
            )
        )

    def _of_gradients(self, tangents: Tensors, asked: list[int]) -> dict[int, Tensor | None]:
        """A gradient op is linear in what arrives, and its derivative in the rest is symmetric."""
        build = self._build
        arrives = [name.endswith(GRADIENT) for name in build.schema.input_names]
        terms: dict[int, list[Tensor | None]] = {index: [] for index in asked}
        if any(each is not None and is_upstream for each, is_upstream in zip(tangents, arrives, strict=True)):
            inputs = tuple(
                given if not is_upstream or given is None else torch.zeros_like(given) if tangent is None else tangent
                for given, tangent, is_upstream in zip(self._inputs, tangents, arrives, strict=True)
            )
            linear = _routes.run(build, inputs, self._settings, sum(1 << index for index in asked))
            for index in asked:
                terms[index].append(linear[index])
        directions = [None if subject is None else tangents[subject] for subject in build.subjects]
        if any(each is not None for each in directions):
            subjects = {build.subjects[index]: index for index in asked}
            slopes = self._pull_back(directions, [index in subjects for index in range(len(tangents))])
            for subject, index in subjects.items():
                terms[index].append(None if subject is None else slopes[subject])
        return {
            index: torch.stack([each for each in parts if each is not None]).sum(0) for index, parts in terms.items()
        }


def _is_differentiated_again() -> bool:
    levels = _functorch.get_interpreter_stack() or []
    return sum(level.key() != _functorch.TransformType.Vmap for level in levels) > 1

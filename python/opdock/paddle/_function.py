"""Any plugin's ops, as functions of PaddlePaddle's tensors."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import paddle
from paddle.autograd import PyLayer

import opdock
from opdock import _native
from opdock._adapter import function
from opdock._adapter.types import Settings, Tensors, among, bits, named_types, spread
from opdock.paddle._build import Build


@dataclass
class _Request:
    build: Build
    settings: Settings
    wanted: int
    threads: int
    given: int
    written: int = 0


def _varies(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() and not tensor.stop_gradient)


class OpdockOp(PyLayer):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, request: _Request, *operands: Any) -> Any:
        build = request.build
        inputs = spread(request.given, operands, len(build.schema.inputs))
        outputs = build.compute(inputs, request.settings, request.wanted, request.threads)
        request.written = bits([each is not None for each in outputs])
        results = among(request.written, outputs)
        ctx.set_materialize_grads(False)  # So that an output which nobody used shows.
        ctx.mark_non_differentiable(*(each for each in results if not each.is_floating_point()))
        ctx.request, ctx.types = request, named_types(outputs)
        ctx.needed = [each is not None and _varies(each) for each in inputs]
        saved = build.wiring.to_save(inputs, outputs) if build.wiring else []
        ctx.versions = [None if each is None else each.inplace_version for each in saved]
        ctx.save_for_backward(*(each for each in saved if each is not None))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *arrived: Any) -> Any:
        request = ctx.request
        gradient, wiring = request.build.differentiable()
        saved = spread(bits([each is not None for each in ctx.versions]), ctx.saved_tensor(), len(ctx.versions))
        if ctx.versions != [None if each is None else each.inplace_version for each in saved]:
            raise _native.BadCallError(
                f"{request.build.schema.title}: a tensor that its gradient needs was changed in place"
            )
        upstreams = spread(request.written, arrived, len(ctx.types))
        slopes = wiring.pull_back(
            partial(_run, gradient, request.threads), saved, request.settings, ctx.types, upstreams, ctx.needed
        )
        return tuple(among(request.given, slopes))


def _through_one_node(operands: list[Any]) -> list[Any]:
    """`paddle.grad` fails on a PyLayer that gives a gradient which was not asked for, and does not say which were.

    So the operands that vary are joined and parted again. Each then leads to all of them.
    """
    varying = {index: each for index, each in enumerate(operands) if _varies(each) and 0 not in each.shape}
    if len(varying) < 2 or not paddle.is_grad_enabled():
        return operands
    dtype = "float64" if any(each.dtype == paddle.float64 for each in varying.values()) else "float32"
    flat = [each.reshape([-1]).astype(dtype) for each in varying.values()]
    parts = dict(zip(varying, paddle.split(paddle.concat(flat), [each.shape[0] for each in flat]), strict=True))
    return [
        parts[index].astype(each.dtype).reshape(each.shape) if index in parts else each
        for index, each in enumerate(operands)
    ]


def _run(build: Build, threads: int, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
    wanted |= build.wiring.needed_outputs if build.wiring else 0
    request = _Request(build, settings, wanted, threads, bits([each is not None for each in inputs]))
    results = OpdockOp.apply(request, *_through_one_node(among(request.given, inputs)))
    return spread(
        request.written, results if isinstance(results, tuple | list) else [results], len(build.schema.outputs)
    )


class Function(function.Function):
    """An op, as a differentiable function of tensors. It runs on the CPU, to which it copies any that lie elsewhere."""

    _framework = "paddle"

    def _build_of(self, op: _native.Op) -> Build:
        return Build(op)

    def _run(self, build: Build, inputs: Tensors, settings: Settings, wanted: int) -> Tensors:
        if not paddle.in_dynamic_mode():
            raise _native.BadCallError(f"{build.schema.title}: opdock's ops run only in PaddlePaddle's dynamic mode")
        tensors: list[Any] = [
            each if each is None or isinstance(each, paddle.Tensor) else paddle.to_tensor(each)
            for each in function.lists_as_arrays(build.schema, inputs)
        ]
        place = tensors[0].place
        on_cpu = tuple(each if each is None or each.place.is_cpu_place() else each.cpu() for each in tensors)
        outputs = _run(build, self._host._threads, on_cpu, settings, wanted)
        return (
            outputs
            if place.is_cpu_place()
            else tuple(each if each is None else each._copy_to(place, True) for each in outputs)
        )


def op(name: str, version: str | None = None, host: opdock.Host = opdock.default_host) -> Function:
    """`version` is such as "1", "1.2" or "1.2.3". Without it, the function stays within the newest major version."""
    return host._follow(Function(host, version), name, version)


op.__module__ = "opdock.paddle"  # A pickle names it so.

ops = opdock.default_host._namespace(op)
"""Each op of `opdock.default_host`, such as `ops.huber_loss`."""

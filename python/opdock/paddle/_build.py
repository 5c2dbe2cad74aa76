"""A build of an op that runs on PaddlePaddle's CPU tensors."""

from typing import Any

import paddle

from opdock import _native
from opdock._adapter import build, wiring
from opdock._adapter.types import Settings, Tensors, among, named_types, require_known_dtypes


class Wiring(wiring.Wiring):
    def zeros(self, like: Any) -> Any:
        return paddle.zeros(like[1], like[0]).cpu()


class Build(build.Build):
    wiring_class = Wiring

    def compute(self, inputs: Tensors, settings: Settings, wanted: int, threads: int) -> Tensors:
        require_known_dtypes(self.schema, [None if each is None else each.dtype for each in inputs])
        call = _native.RawCall(
            self.op, named_types(inputs), settings, among(wanted, self.schema.output_names), "cpu", threads
        )
        dense = [
            each if each is None or each.is_contiguous() else each.detach().clone().contiguous() for each in inputs
        ]
        outputs = tuple(like and paddle.empty(like[1], like[0]).cpu() for like in call.output_types())
        call.run(_addresses(dense), _addresses(outputs), 0, 0, None)
        return outputs


def _addresses(tensors: Any) -> list[int]:
    return [0 if each is None or 0 in each.shape else each.data_ptr() for each in tensors]

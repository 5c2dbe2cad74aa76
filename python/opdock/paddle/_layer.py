"""A CRF that owns its transitions."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import paddle

from opdock.paddle._fluid import crf_decoding, linear_chain_crf


class CRF(paddle.nn.Layer):  # type: ignore[misc]
    """Its one parameter, `transition`, has Fluid's layout: start scores, end scores, and the moves from each tag."""

    def __init__(self, num_tags: int, param_attr: Any = None, dtype: str = "float32") -> None:
        super().__init__(dtype=dtype)
        self.transition = self.create_parameter([num_tags + 2, num_tags], param_attr, dtype)

    def forward(self, input: Any, label: Any, length: Any = None, *, lod: Any = None) -> Any:
        """As `linear_chain_crf`."""
        return linear_chain_crf(input, label, self.transition, length, lod=lod)

    def decode(self, input: Any, length: Any = None, *, lod: Any = None) -> Any:
        """As `crf_decoding`."""
        return crf_decoding(input, self.transition, None, length, lod=lod)

    def load_transition(self, source: Any, name: str = "crfw") -> None:
        """From an array, from a state dict that has it under `name`, or from a file that Fluid saved with either."""
        if isinstance(source, str | os.PathLike):
            source = paddle.load(os.fspath(source), return_numpy=True)
        if isinstance(source, Mapping):
            if name not in source:
                fitting = [key for key, each in source.items() if np.shape(each) == tuple(self.transition.shape)]
                raise KeyError(f"there is no parameter {name!r}; those of the right shape are {fitting}")
            source = source[name]
        values = np.asarray(source)
        if values.shape != tuple(self.transition.shape):
            raise ValueError(
                f"the transitions have shape {list(values.shape)}, but this layer's are {list(self.transition.shape)}"
            )
        self.transition.set_value(paddle.to_tensor(values).astype(self.transition.dtype))

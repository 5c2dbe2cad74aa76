"""A CRF's decoder as a pipeline and its weights, for `opdock serve` and the C API."""

import json
from pathlib import Path

from torch import Tensor

from opdock import _native
from opdock._adapter.types import dtype_name


def save_decoder(path: Path, transition: Tensor) -> None:
    if path.suffix == ".safetensors":
        raise ValueError(f"{path}: a pipeline is JSON; name it {path.with_suffix('.json').name}")
    weights = path.with_suffix(".weights.safetensors")  # Not NAME.safetensors, which may be the whole model's.
    config = {
        "format": 1,
        "inputs": {
            "emissions": {"dtype": dtype_name(transition.dtype), "shape": ["batch", "steps", transition.shape[1]]},
            "mask": {"dtype": "bool", "shape": ["batch", "steps"]},
        },
        "constants": {"transitions": {"file": weights.name}},
        "nodes": [
            {
                "op": "crf_decoding",
                "version": "1",
                "inputs": {"Emission": "emissions", "Transition": "transitions", "Mask": "mask"},
                "outputs": {"ViterbiPath": "tags", "Score": "score"},
            }
        ],
        "outputs": ["tags", "score"],
    }
    _native.write_tensors(weights, {"transitions": transition.detach().cpu().contiguous().numpy()})
    path.write_text(json.dumps(config, indent=2) + "\n")

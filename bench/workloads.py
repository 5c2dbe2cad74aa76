"""The CRF workloads, and how opdock is timed on them."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Workload:
    name: str
    sequences: int
    steps: int
    tags: int

    def tensors(self) -> Tensors:
        """Random normal scores in float32, in the padded layout."""
        rng = np.random.default_rng(0)
        return {
            "Emission": rng.standard_normal((self.sequences, self.steps, self.tags), np.float32),
            "Transition": rng.standard_normal((self.tags + 2, self.tags), np.float32),
            "Label": rng.integers(self.tags, size=(self.sequences, self.steps)),
        }


WORKLOADS = [
    Workload("ner", 32, 128, 9),
    Workload("chunk", 256, 24, 23),
    Workload("onto", 64, 256, 73),
    Workload("bulk", 8192, 64, 17),
    Workload("wide", 32, 64, 512),
    Workload("long", 1, 100_000, 8),
]


@dataclass
class Timing:
    milliseconds: float
    outputs: Tensors


@dataclass(frozen=True)
class Opdock:
    program: Path
    device: str = "cpu"
    seconds: float = 1.0

    def time(self, node: dict[str, Any], inputs: Tensors, gradients: list[str], threads: int = 1) -> Timing:
        """The median of `opdock bench` on a pipeline of one node, whose values are named after its ports."""
        values = list(node["outputs"])
        pipeline = {
            "format": 1,
            "inputs": {name: {"dtype": t.dtype.name, "shape": list(t.shape)} for name, t in inputs.items()},
            "nodes": [node | {"inputs": {name: name for name in inputs}, "outputs": {name: name for name in values}}],
            "outputs": values + [f"{name}@GRAD" for name in gradients],
        } | ({"loss": values[0]} if gradients else {})
        with tempfile.TemporaryDirectory() as folder:
            config, source, target = (Path(folder, name) for name in ("p.json", "in.safetensors", "out.safetensors"))
            config.write_text(json.dumps(pipeline))
            save_file(inputs, source)
            shared = [str(config), "--inputs", str(source), "--device", self.device, "--threads", str(threads)]
            subprocess.run([self.program, "run", *shared, "--output", target], check=True)
            report = subprocess.check_output([self.program, "bench", *shared, "--json", f"--seconds={self.seconds}"])
            return Timing(json.loads(report)["median_us"] / 1000, load_file(target))

    def crf_loss(self, inputs: Tensors, threads: int = 1) -> Timing:
        node = {"op": "linear_chain_crf", "attrs": {"reduction": "sum"}, "outputs": ["LogLikelihood"]}
        return self.time(node, inputs, ["Emission", "Transition"], threads)

    def crf_decoding(self, inputs: Tensors) -> Timing:
        scores = {name: tensor for name, tensor in inputs.items() if name != "Label"}
        return self.time({"op": "crf_decoding", "outputs": ["ViterbiPath", "Score"]}, scores, [])

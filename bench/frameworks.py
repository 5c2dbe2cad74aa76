"""The CRF through JAX and ONNX Runtime, beside the same kernels in `opdock bench`."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tables import Table
from timing import Opdock, Tensors, median_milliseconds
from workloads import WORKLOADS

NAMES = ("sentence", "ner", "chunk", "onto", "bulk", "wide", "long")
TURNS = 3


def beside_the_kernel(kernel: Callable[[], float], run: Callable[[], object]) -> tuple[float, float, float]:
    """Their milliseconds, and the framework's as a share of its target: 1.2 times the kernel's, plus 20 µs."""
    turns = [(kernel(), median_milliseconds(run)) for _ in range(TURNS)]
    own, through = (statistics.median(each) for each in zip(*turns, strict=True))
    return own, through, statistics.median(through / (1.2 * own + 0.02) for own, through in turns)


def jax_row(timed: Opdock, inputs: Tensors) -> tuple[float, float, float]:
    import jax
    from opdock.jax import crf_log_likelihood

    step = jax.jit(jax.value_and_grad(lambda *batch: -crf_log_likelihood(*batch, reduction="sum"), (0, 1)))
    batch = jax.device_put(tuple(inputs.values()))
    np.testing.assert_allclose(step(*batch)[1][0], timed.crf_loss(inputs).outputs["Emission@GRAD"], atol=1e-6)
    return beside_the_kernel(lambda: timed.crf_loss(inputs).milliseconds, lambda: step(*batch)[0].block_until_ready())


def onnx_row(timed: Opdock, inputs: Tensors) -> tuple[float, ...]:
    import onnxruntime
    import opdock.onnx
    import torch
    from opdock.torch import CRF

    class Decoder(CRF):
        def forward(self, emissions: torch.Tensor) -> Any:  # type: ignore[override]
            return self.viterbi(emissions)

    scores = torch.tensor(inputs["Transition"])
    decoder = Decoder(scores.shape[1], batch_first=True).eval()
    decoder.load_state_dict({"start_transitions": scores[0], "end_transitions": scores[1], "transitions": scores[2:]})
    runs, wanted = [], timed.crf_decoding(inputs).outputs["ViterbiPath"]
    exports: list[Callable[..., Any]] = [opdock.onnx.export, torch.onnx.export]
    for export in exports:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        with tempfile.TemporaryDirectory() as folder:
            example, file = torch.zeros(2, 3, scores.shape[1]), Path(folder, "crf.onnx")
            export(decoder, (example,), file, dynamic_shapes=[{0: "batch", 1: "steps"}], verbose=False)
            session = onnxruntime.InferenceSession(file, opdock.onnx.session_options(options))
        runs.append(partial(session.run, None, {"emissions": inputs["Emission"]}))
        np.testing.assert_array_equal(runs[-1]()[0], wanted)
    return *beside_the_kernel(lambda: timed.crf_decoding(inputs).milliseconds, runs[0]), median_milliseconds(runs[1])


def tables(timed: Opdock) -> Iterator[Table]:
    table = Table("Loss and gradients under jax.jit, in ms", ["Workload", "opdock bench", "JAX", "Share of the target"])
    for name in NAMES:
        table.add(name, *jax_row(timed, WORKLOADS[name].tensors()))
    yield table
    columns = ["Workload", "opdock bench", "opdock's node", "Share of the target", "Standard ops"]
    table = Table("Viterbi in ONNX Runtime, in ms", columns)
    for name in NAMES:
        table.add(name, *onnx_row(timed, WORKLOADS[name].tensors()))
    yield table

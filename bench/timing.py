"""How opdock and its peers are timed."""

import json
import statistics
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Tensors = dict[str, NDArray[Any]]
Result = TypeVar("Result")


@dataclass
class Timing:
    milliseconds: float
    outputs: Tensors
    scratch_bytes: int = 0
    counters: dict[str, dict[str, int]] = field(default_factory=dict)


def median_milliseconds(run: Callable[[], object], seconds: float = 0.5, fewest: int = 3) -> float:
    """After one run to warm up."""
    run()
    times: list[float] = []
    spent = 0.0
    while spent < seconds or (len(times) < fewest and spent < 4 * seconds):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return 1000 * statistics.median(times)


def unless_it_fails(measure: Callable[[], Result]) -> Result | None:
    """A GPU is had for minutes, so a peer that fails or disagrees costs only its own cell."""
    try:
        return measure()
    except Exception:
        traceback.print_exc()
        return None


def torch_milliseconds(run: Callable[[], object], device: str, as_graph: bool = False, seconds: float = 0.5) -> float:
    """On a GPU, the final synchronisation counts, as it does for opdock."""
    import torch

    if device == "cpu":
        return median_milliseconds(run, seconds)
    if as_graph:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())  # The inputs were made there.
        with torch.cuda.stream(side):
            run()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            run()
        run = graph.replay

    def run_and_wait() -> None:
        run()
        torch.cuda.synchronize()

    return median_milliseconds(run_and_wait, seconds)


@dataclass(frozen=True)
class Opdock:
    program: Path
    device: str = "cpu"
    threads: int = 1
    seconds: float = 0.5
    keeps_outputs: bool = True
    plugins: Path | None = None
    version: str | None = None
    rehearsal: bool = False
    """The device is the harness's. Sizes are small, the peers run on the CPU, and the times mean nothing."""

    @property
    def peer_device(self) -> str:
        return "cpu" if self.rehearsal else self.device

    def time(
        self, op: str, attributes: dict[str, Any], inputs: Tensors, outputs: list[str], gradients: Sequence[str] = ()
    ) -> Timing:
        """The median of `opdock bench` on a pipeline of one node, whose values are named after its ports."""
        value_of = {port: port.replace("@", "_") for port in [*inputs, *outputs]}
        ports = {
            "inputs": {port: value_of[port] for port in inputs},
            "outputs": {port: value_of[port] for port in outputs},
        }
        inputs, outputs = (
            {value_of[port]: tensor for port, tensor in inputs.items()},
            [value_of[port] for port in outputs],
        )
        pipeline = {
            "format": 1,
            "inputs": {name: {"dtype": t.dtype.name, "shape": list(t.shape)} for name, t in inputs.items()},
            "nodes": [{"op": op, "attrs": attributes} | ports | ({"version": self.version} if self.version else {})],
            "outputs": outputs + [f"{name}@GRAD" for name in gradients],
        } | ({"loss": outputs[0]} if gradients else {})
        with tempfile.TemporaryDirectory() as folder:
            config, source, target = (Path(folder, name) for name in ("p.json", "in.safetensors", "out.safetensors"))
            config.write_text(json.dumps(pipeline))
            save_file(inputs, source)
            shared = [str(config), f"--inputs={source}", f"--device={self.device}", f"--threads={self.threads}"]
            shared += [f"--plugins={self.plugins}"] if self.plugins else []
            bench = [str(self.program), "bench", *shared, "--json", f"--seconds={self.seconds}"]
            report = json.loads(subprocess.check_output(bench))
            if self.keeps_outputs:
                subprocess.run([self.program, "run", *shared, "--output", target], check=True)
            results = load_file(target) if self.keeps_outputs else {}
            return Timing(report["median_us"] / 1000, results, report["scratch_bytes"], report["counters"])

    def crf_shapes(self, shapes: Sequence[str], environment: dict[str, str] | None = None) -> list[float]:
        """The milliseconds of each "loss|viterbi SEQUENCES STEPS TAGS", all from one process."""
        command = [str(self.program.parent.parent / "bench/crf_shapes"), self.device, str(self.seconds)]
        times = subprocess.check_output(command, input="\n".join(shapes), text=True, env=environment)
        return [float(each) for each in times.split()]

    def crf_loss(self, inputs: Tensors, unknown_index: int | None = None) -> Timing:
        attributes = {"reduction": "sum"} | ({} if unknown_index is None else {"unknown_index": unknown_index})
        return self.time("linear_chain_crf", attributes, inputs, ["LogLikelihood"], ["Emission", "Transition"])

    def crf_decoding(self, inputs: Tensors) -> Timing:
        scores = {name: tensor for name, tensor in inputs.items() if name != "Label"}
        return self.time("crf_decoding", {}, scores, ["ViterbiPath", "Score"])

"""Runs pipelines on CUDA and on the CPU, and compares what they give."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from kit.machine import KIT
from kit.resident import Resident

Tensors = dict[str, NDArray[Any]]
Case = tuple[str, Path, Path, float]


def configs(_folder: Path) -> Iterator[Case]:
    for inputs in sorted((KIT / "configs/inputs").iterdir()):
        yield inputs.stem, KIT / "configs" / inputs.name, inputs, 1e-5


def conll2000(folder: Path) -> Iterator[Case]:
    """The test set, as a real model scored it."""
    stored = load_file(Path(os.environ["OPDOCK_DATA"], "conll2000/scores.safetensors"))
    scores = {name: stored[name] for name in ("Emission", "Transition", "Offsets")}
    gradients = {"loss": "LogLikelihood", "outputs": ["LogLikelihood", "Emission@GRAD", "Transition@GRAD"]}
    jobs: list[tuple[str, Tensors, list[str], dict[str, Any]]] = [
        ("linear_chain_crf", scores | {"Label": stored["Label"]}, ["LogLikelihood"], gradients),
        ("crf_decoding", scores, ["ViterbiPath", "Score"], {}),
    ]
    for op, inputs, outputs, more in jobs:
        node = {"op": op, "inputs": {name: name for name in inputs}, "outputs": {name: name for name in outputs}}
        declared = {name: {"dtype": tensor.dtype.name, "shape": tensor.shape} for name, tensor in inputs.items()}
        pipeline = {"format": 1, "inputs": declared, "nodes": [node], "outputs": outputs} | more
        (folder / f"{op}.json").write_text(json.dumps(pipeline))
        save_file(inputs, folder / f"{op}.safetensors")
        yield op, folder / f"{op}.json", folder / f"{op}.safetensors", 1e-4


def difference(name: str, got: NDArray[Any], want: NDArray[Any]) -> float:
    """The largest, as a share of 1 + |want|. Transition's gradient sums terms that cancel, so its 1 is larger."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return np.inf
    if np.array_equal(got, want, equal_nan=True):
        return 0
    floor = max(1, np.abs(want).max()) if name == "Transition@GRAD" else 1
    shares = np.abs(got - want)[got != want] / (floor + np.abs(want[got != want]))
    return float(np.nan_to_num(shares, nan=np.inf).max()) if want.dtype.kind == "f" else np.inf


def agrees(opdock: Resident, case: Case, output: Path) -> bool:
    title, pipeline, inputs, tolerance = case
    results = []
    for device in ("cuda", "cpu"):
        done = opdock.run(["run", pipeline, "--inputs", inputs, "--device", device, "--output", output])
        if done.returncode != 0:
            print(f"{title} failed on {device}: {done.stderr.strip()}")
            return False
        results.append({name: tensor.copy() for name, tensor in load_file(output).items()})
    differences = {name: difference(name, results[0][name], want) for name, want in results[1].items()}
    for name, share in differences.items():
        total = results[0][name].sum(dtype=np.float64)
        print(
            f"{title}: {name} sums to {total:.7g}, and differs from the CPU's by {share:.2g}, of {tolerance:g} allowed"
        )
    return max(differences.values()) <= tolerance


def main(home: str, kind: str) -> int:
    opdock = Resident(Path(home))
    with tempfile.TemporaryDirectory() as folder:
        cases = list({"configs": configs, "conll2000": conll2000}[kind](Path(folder)))
        failed = [case[0] for case in cases if not agrees(opdock, case, Path(folder, "output.safetensors"))]
    opdock.close()
    print(f"{len(cases) - len(failed)} of {len(cases)} agree" + (f"; not {', '.join(failed)}" if failed else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

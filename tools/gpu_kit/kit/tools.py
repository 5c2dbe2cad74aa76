"""Runs the kernels under compute-sanitizer and Nsight Compute. Many machines lack them, or do not let them work."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from workloads import WORKLOADS

from kit.machine import KIT, cuda_tool
from kit.resident import as_input
from kit.steps import skip

OPS = ("loss", "viterbi")
METRICS = [
    "gpu__time_duration.sum",
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    "launch__registers_per_thread",
    "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
]
# What compute-sanitizer says when it cannot work here, and what it says of a fault in a kernel.
CANNOT_WORK = r"^=+ (?:Internal Sanitizer )?Error: (.*(?:not supported|Unable to|Failed to|couldn't be found).*)$"
FINDING = "Invalid __|Race reported|Barrier error"
# Beyond the workloads: blocks that take a second sequence, and sequences that share a tile.
OTHER_SHAPES = ["loss 2100 2 3", "loss 128 2 97"]
# These reach ragged lengths, the slower methods, mended pieces and float64.
TESTS = "*OneLongSequenceAmong*:*AStateThatUnderflows*:*UnknownLabels*:*AnInfinityOrNaN*:*Penalties*"


def run(command: list[str], given: str) -> tuple[int, str]:
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(done.stdout)
    return done.returncode, done.stdout


def found(name: str) -> str:
    return cuda_tool(name) or skip(f"this machine has no {name}")


def sanitize(home: Path, tool: str, rehearsal: bool) -> int:
    launcher = [] if rehearsal else [found("compute-sanitizer"), f"--tool={tool}", "--error-exitcode=99"]
    shapes = "\n".join([workload.small().request(op) for workload in WORKLOADS.values() for op in OPS] + OTHER_SHAPES)
    configs = "".join(
        as_input(["run", KIT / "configs" / inputs.name, "--inputs", inputs, "--device", "cuda"])
        for inputs in sorted((KIT / "configs/inputs").iterdir())
    )
    os.environ["OPDOCK_TEST_PLUGIN"] = f"{home}/plugins/linear_chain_crf.so"
    jobs = [
        ([f"{home}/bench/crf_shapes", "cuda", "0"], shapes),
        ([f"{home}/bin/opdock"], configs),
        ([f"{home}/bin/linear_chain_crf_test", f"--gtest_filter={TESTS}"], ""),
    ]
    failed = False
    for program, given in jobs:
        status, printed = run(launcher + program, given)
        refusal = re.search(CANNOT_WORK, printed, re.MULTILINE)
        if refusal and not failed and not re.search(FINDING, printed):
            skip(f"compute-sanitizer does not work here: {refusal[1]}")
        failed |= status != 0 or bool(re.search("^exit status [^0]", printed, re.MULTILINE))
    checker = "AddressSanitizer, which stands in on the harness," if rehearsal else tool
    print(f"{checker} found {'an error; see the log' if failed else 'nothing'}")
    return int(failed)


def profile(home: Path, rehearsal: bool) -> int:
    if rehearsal:
        counting = [sys.executable, f"{KIT}/bench/counts.py", f"{home}/bin/opdock", "--small"]
        Path("counts.md").write_text(subprocess.check_output(counting, text=True))
        print("the harness's counts stand in for a profile")
        return 0
    launcher = [found("ncu"), "--clock-control=none", f"--metrics={','.join(METRICS)}"]
    for name, workload in WORKLOADS.items():
        status, printed = run(
            [*launcher, f"{home}/bench/crf_shapes", "cuda", "0"], "\n".join(map(workload.request, OPS))
        )
        Path(f"{name}.txt").write_text(printed)
        if status != 0 or METRICS[0] not in printed:
            errors = re.findall("^==ERROR== (.*)", printed, re.MULTILINE) or printed.strip().splitlines()[-1:]
            skip(f"ncu failed on {name}: {errors[0] if errors else f'exit status {status}'}")
    print(f"the archive has profiles of {', '.join(WORKLOADS)}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("tool", help="profile, or one of compute-sanitizer's")
    parser.add_argument("--rehearse", action="store_true")
    given = parser.parse_args()
    is_profile = given.tool == "profile"
    sys.exit(profile(given.home, given.rehearse) if is_profile else sanitize(given.home, given.tool, given.rehearse))

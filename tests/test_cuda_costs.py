"""What can be counted of the kernels' speed without a GPU."""

import re

import pytest
from conftest import BUILD, HARNESS, ROOT, needs_harness

# The first pattern that matches a kernel gives its most registers and spilled bytes. A block of 256 threads with 128
# registers takes half of a multiprocessor. The kernels that hold a column of moves have blocks of 64 or 96 threads.
LIMITS = [
    (r"<double, (24|32|64)>", 240, 0),
    (r"<double|, double,", 160, 48),
    (r"<float, 96>", 208, 0),
    (r"(decode_sequences|sweep_pieces)<float, 32>", 144, 0),
    (r"count_moves|find_covariances|write_all_intermediates", 128, 32),
    (r"run_rows|pointwise_pass|mix_packets", 64, 0),
    (r"", 128, 0),
]
REPORTS = sorted((BUILD / "plugins").rglob("*.ptxas"))


@pytest.fixture(autouse=True)
def tools(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    monkeypatch.syspath_prepend(ROOT / "tests/cuda_harness")


@pytest.mark.skipif(not REPORTS, reason="this build has no nvcc")
def test_each_kernel_keeps_to_its_registers_and_spills():
    from ptxas_report import kernels_in

    kernels = [kernel for report in REPORTS for kernel in kernels_in(report)]
    assert any(kernel.name == "solve_in_blocks<float, 12>" and kernel.registers > 0 for kernel in kernels)
    over = []
    # The limits are for the architectures that every build has.
    for kernel in (each for each in kernels if each.architecture in (80, 90)):
        registers, spilled = next(limit for pattern, *limit in LIMITS if re.search(pattern, kernel.name))
        if kernel.registers > registers or max(kernel.spilled_bytes, kernel.stack_bytes) > spilled:
            over.append(kernel)
    assert not over


def counts(op, sequences, steps, tags):
    from counts import counts_of
    from workloads import Workload

    return counts_of(HARNESS, op, Workload("", sequences, steps, tags))


@needs_harness
def test_bulks_sequences_move_at_most_six_times_their_emissions():
    """A block has one sequence here. At full size it has four, which share its reading of the moves and its counts."""
    assert 2 < counts("loss", 32, 64, 17)["traffic"] <= 6


@needs_harness
@pytest.mark.skipif(not REPORTS, reason="the kernels' names come from ptxas")
def test_viterbi_spreads_a_long_or_wide_batch_over_many_blocks():
    pieces = counts("viterbi", 1, 4096, 8)["kernels"]
    assert pieces["sweep_pieces<float, 12>"]["blocks"] >= 16
    # Hardly a piece is swept again, so the one warp that mends them writes next to nothing.
    assert (
        pieces["decode_sequences<float, 12>"]["bytes_written"] < pieces["sweep_pieces<float, 12>"]["bytes_written"] / 10
    )
    assert counts("viterbi", 4, 1, 512)["kernels"]["sweep_tiles<float>"]["blocks"] == 16

"""Reads what ptxas said of each kernel. As a program, it writes that as a table for the harness."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Kernel:
    symbol: str
    name: str
    architecture: int
    registers: int
    shared_bytes: int
    spilled_bytes: int
    stack_bytes: int


def short_name(symbol: str) -> str:
    """Such as sweep_sequences<float, 12>."""
    declaration = subprocess.check_output(["c++filt", "--no-params", symbol], text=True).strip()
    return re.sub(r"(\w+|\(anonymous namespace\))::", "", declaration)


def kernels_in(report: Path) -> list[Kernel]:
    def number(pattern: str, text: str) -> int:
        found = re.search(pattern, text)
        return int(found[1]) if found else 0

    kernels = []
    entry = r"Compiling entry function '(\w+)' for 'sm_(\d+)\w*'\n(.*?Used \d+ registers[^\n]*)"
    for symbol, architecture, text in re.findall(entry, report.read_text(), re.DOTALL):
        figures = (r"Used (\d+) registers", r"(\d+) bytes smem", r"(\d+) bytes spill stores", r"(\d+) bytes stack")
        kernels.append(Kernel(symbol, short_name(symbol), int(architecture), *(number(each, text) for each in figures)))
    return kernels


def table_of(kernels: list[Kernel]) -> str:
    """g++ gives a kernel the same symbol as nvcc does, so the linker can find its address."""
    symbols = sorted({kernel.symbol for kernel in kernels})
    lines = ["#include <cuda_runtime.h>"]
    lines += [f'extern "C" [[gnu::weak, gnu::visibility("hidden")]] void {symbol}();' for symbol in symbols]
    lines += ["std::span<const cuda_harness::CompiledKernel> cuda_harness::compiled_kernels() {"]
    lines += ["  static const CompiledKernel kAll[] = {"]
    lines += [
        f'    {{{k.symbol}, "{k.name}", {k.architecture}, {k.registers}, {k.shared_bytes}, {k.spilled_bytes}}},'
        for k in kernels
    ]
    return "\n".join([*lines, "  };", "  return kAll;", "}", ""])


if __name__ == "__main__":
    target, *objects = sys.argv[1:]
    Path(target).write_text(table_of([kernel for each in objects for kernel in kernels_in(Path(f"{each}.ptxas"))]))

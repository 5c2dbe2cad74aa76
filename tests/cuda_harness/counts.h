// Keeps the counts, and writes them at exit if OPDOCK_HARNESS_REPORT names a file.
#pragma once

#include <cuda_harness.h>
#include <cuda_runtime.h>

#include "traffic.h"

namespace cuda_harness {

void count(size_t Counts::*what);
void count_graph(size_t nodes);
/// The report has the last run of each kernel.
void count_run(const CompiledKernel& kernel, unsigned blocks, unsigned threads, Traffic traffic);

}  // namespace cuda_harness

// Runs the threads of a grid as fibers.
#pragma once

#include <cuda_runtime.h>

#include "traffic.h"

namespace cuda_harness {

/// One grid at a time, in the whole process. A barrier that not all threads reach ends the process with a message.
Traffic run_grid(const std::function<void()>& thread, dim3 blocks, dim3 threads, size_t shared_bytes);

}  // namespace cuda_harness

// The stand-in's streams and graphs.
#pragma once

#include <cuda_runtime.h>

namespace cuda_harness {

/// Refuses the null stream, which would wait for every other, and a stream of a device that is not the current one.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
/// As enter(), for a call that allocates or waits. While this thread captures a graph, it fails and spoils that.
cudaError_t enter_outside_capture();

}  // namespace cuda_harness

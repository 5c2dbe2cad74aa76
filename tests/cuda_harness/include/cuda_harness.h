// What a test can ask of the harness, beyond CUDA's own functions. docs/gpu.md lists its environment variables.
#pragma once

#include <cstddef>

#pragma GCC visibility push(default)

namespace cuda_harness {

/// cuda:0 and cuda:1 are free, and another process holds cuda:2.
inline constexpr int kDevices = 3;
inline constexpr int kBusyDevice = 2;

/// Since the process began.
struct Counts {
  size_t allocations = 0;  ///< Of device memory and of pinned memory.
  size_t launches = 0;     ///< Kernels that were queued or captured. A graph's replay adds none.
  size_t copies = 0;
  size_t pageable_copies = 0;  ///< Those with a side in ordinary host memory, for which a driver must wait.
  size_t graph_launches = 0;
  size_t graph_nodes = 0;  ///< Of the last graph that was made.
};

Counts counts();
bool has_context(int device);
/// While it is lost, as when it falls off the bus, the device cannot be selected.
void set_lost(int device, bool lost);

}  // namespace cuda_harness

#pragma GCC visibility pop

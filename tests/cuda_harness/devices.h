// The stand-in's GPUs: what model they are, and which have a context.
#pragma once

#include <cuda_runtime.h>

#include <string>
#include <string_view>

namespace cuda_harness {

struct Profile {
  std::string_view name;
  int architecture;
  size_t most_shared_bytes;  ///< For a block whose kernel asks for more than the usual 48 KiB.
  unsigned most_threads = 1024;
  unsigned registers = 64 << 10;  ///< For a block.
};

/// From the environment.
struct Settings {
  Profile profile;
  unsigned seed;
  int driver_version;
  std::string lock;    ///< If set, each GPU is in exclusive mode, and belongs to the process that locks this file.
  std::string report;  ///< Where the counts are written at exit.
};

const Settings& settings();

/// Gives this thread a context if it has none, as every call that does work would.
cudaError_t enter();
int current_device();

}  // namespace cuda_harness

#include "counts.h"

#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>

#include "devices.h"

namespace cuda_harness {
namespace {

struct Tally {
  std::mutex mutex;
  Counts counts;
  nlohmann::ordered_json kernels = nlohmann::ordered_json::object();

  ~Tally() {
    if (settings().report.empty()) return;
    std::ofstream(settings().report) << nlohmann::ordered_json{{"allocations", counts.allocations},
                                                               {"launches", counts.launches},
                                                               {"copies", counts.copies},
                                                               {"pageable_copies", counts.pageable_copies},
                                                               {"graph_launches", counts.graph_launches},
                                                               {"graph_nodes", counts.graph_nodes},
                                                               {"kernels", kernels}};
  }
};

Tally& tally() {
  static Tally the_tally;
  return the_tally;
}

}  // namespace

Counts counts() {
  const std::lock_guard lock(tally().mutex);
  return tally().counts;
}

void count(size_t Counts::*what) {
  const std::lock_guard lock(tally().mutex);
  ++(tally().counts.*what);
}

void count_graph(size_t nodes) {
  const std::lock_guard lock(tally().mutex);
  tally().counts.graph_nodes = nodes;
}

void count_run(const CompiledKernel& kernel, unsigned blocks, unsigned threads, Traffic traffic) {
  if (settings().report.empty()) return;
  const std::lock_guard lock(tally().mutex);
  // A build without nvcc knows no names.
  const std::string name = kernel.name ? kernel.name : std::to_string(reinterpret_cast<uintptr_t>(kernel.address));
  tally().kernels[name] = {{"blocks", blocks},
                           {"threads", threads},
                           {"registers", kernel.registers},
                           {"spilled_bytes", kernel.spilled_bytes},
                           {"bytes_read", traffic.read},
                           {"bytes_written", traffic.written}};
}

}  // namespace cuda_harness

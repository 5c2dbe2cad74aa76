// A config. If it loads, it is run on small inputs of its own types.
#include "fuzzing.h"
#include "pipeline/config.h"

void opdock::fuzzing::try_input(std::string_view bytes) {
  constexpr size_t kMostBytes = 1 << 16;
  const PipelineConfig config = parse_config(bytes, "pipeline");
  if (!config.plugins.empty() || !config.constants.empty()) return;  // The machine's own files are not under test.
  Session session(host().parse(bytes));
  session.limit_memory(16 * kMostBytes);
  for (auto [name, type] : session.info()->inputs) {
    std::ranges::replace(type.shape, kUnknownDim, 2);
    if (type.bytes() > kMostBytes) return;
    session.set_input(name, Tensor::filled(type, 1));
  }
  session.run();
}

// All that is decided about a pipeline before it sees data. It never changes, and it keeps its plugins loaded.
#pragma once

#include <opdock/pipeline.h>

#include "call/invocation.h"
#include "pipeline/graph.h"
#include "pipeline/replays.h"

namespace opdock {

struct Plan {
  /// `ops` are those of the config's nodes.
  Plan(std::shared_ptr<const PipelineConfig> config, std::vector<Op> ops, const Target& target);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { replays->discard_all(); }

  std::shared_ptr<const PipelineConfig> config;
  std::vector<Op> ops;
  Target target;
  Graph graph;
  std::vector<Step> steps;
  std::vector<Tensor> constants;  ///< On the device.
  std::shared_ptr<const PipelineInfo> info;
  std::shared_ptr<Replays> replays = std::make_shared<Replays>();
};

}  // namespace opdock

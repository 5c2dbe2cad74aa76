// A pipeline's values, and the steps that compute them.
#pragma once

#include <opdock/op.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "call/inference.h"
#include "pipeline/config.h"

namespace opdock {

using ValueId = int;
inline constexpr ValueId kNoValue = -1;

struct Step {
  enum class Kind {
    op,
    add,   ///< Two gradients of one value.
    ones,  ///< The loss's own gradient. It uses only its input's type.
    copy,  ///< An output that is also an input, or another output.
  };

  Kind kind = Kind::op;
  std::string place;            ///< Such as "nodes[2] (huber_loss 1.0.0)".
  std::vector<ValueId> inputs;  ///< For an op, one for each port.
  std::vector<ValueId> outputs;
  std::optional<Op> op{};
  std::shared_ptr<const BoundAttributes> attributes{};
  int node = -1;                       ///< Its index in the config.
  int forward = -1;                    ///< For a gradient op, the step that it differentiates.
  std::vector<ValueId> accumulated{};  ///< Once scheduled: the outputs that its kernel adds into.
};

struct Graph {
  /// The first values are the config's inputs and then its constants, in order.
  std::vector<TensorType> types;
  std::map<std::string, ValueId, std::less<>> names;
  /// Each comes after those that compute its inputs.
  std::vector<Step> steps;
  /// In the order of the config's outputs.
  std::vector<ValueId> outputs;

  ValueId new_value();
  /// Refuses an unknown name.
  ValueId value_named(std::string_view name) const;
  /// Infers the step's output types too.
  void append(Step step);
};

/// Such as "nodes[2] (huber_loss 1.0.0)".
std::string node_place(size_t node, const Op& op);

/// Null for kNoValue.
PortTypes types_of(const std::vector<ValueId>& values, const std::vector<TensorType>& types);

/// Sets the types of a step's outputs from those of its inputs.
void infer_step(const Step& step, std::vector<TensorType>& types);

/// Orders items so that each follows those that it needs. Items on or behind a cycle are left out.
std::vector<int> dependency_order(const std::vector<std::vector<int>>& needs);

/// The config's nodes, with `ops` in the same order.
Graph forward_graph(const PipelineConfig& config, const std::vector<Op>& ops);

/// Appends the steps for every gradient among the config's outputs, and sets Graph::outputs.
void add_outputs(Graph& graph, const PipelineConfig& config);

/// The steps that a run must execute, in order. Outputs that nothing reads are unwired, and a gradient op takes over
/// the work of a forward op where it can.
std::vector<Step> schedule(const Graph& graph);

}  // namespace opdock

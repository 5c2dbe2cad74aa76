#include "pipeline/graph.h"

#include <queue>

#include "call/inference.h"
#include "core/wording.h"
#include "pipeline/constant_files.h"

namespace opdock {
namespace {

void infer_op(const Step& step, std::vector<TensorType>& types) {
  const Op& op = step.op.value();
  auto outputs = infer(op, types_of(step.inputs, types), *step.attributes);
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (step.outputs[port] == kNoValue) continue;
    std::optional<InferredOutput>& output = outputs[port];
    if (!output) fail("it gives no {} for these inputs", op.schema().outputs[port].name);
    types[step.outputs[port]] = std::move(output->type);
  }
}

// Wires the node's outputs. Every port that must be written gets a value, named or not.
Step declare_node(Graph& graph, const NodeConfig& node, const Op& op) {
  const OpSchema& schema = op.schema();
  Step step;
  step.op = op;
  step.attributes = std::make_shared<const BoundAttributes>(schema, node.attributes);
  step.outputs.assign(schema.outputs.size(), kNoValue);
  for (const auto& [port, name] : node.outputs) {
    const ValueId value = step.outputs[output_position(schema, port)] = graph.new_value();
    if (!graph.names.emplace(name, value).second) {
      fail("its output {} is named {}, but an input, a constant or another output already has that name", port,
           in_quotes(name));
    }
  }
  for (size_t port = 0; port < schema.outputs.size(); ++port) {
    if (step.outputs[port] == kNoValue && !schema.outputs[port].optional) step.outputs[port] = graph.new_value();
  }
  return step;
}

void wire_inputs(const Graph& graph, const NodeConfig& node, Step& step) {
  const OpSchema& schema = step.op.value().schema();
  step.inputs.assign(schema.inputs.size(), kNoValue);
  for (const auto& [port, name] : node.inputs) {
    const std::string& value = name;
    step.inputs[input_position(schema, port)] = within(port, [&] { return graph.value_named(value); });
  }
}

[[noreturn]] void refuse_cycle(const std::vector<Step>& steps, const std::vector<std::vector<int>>& needs,
                               const std::vector<int>& order) {
  std::vector<bool> placed(steps.size());
  for (const int node : order) placed[node] = true;
  // Every node that is left needs another such node, so this walk ends on a cycle.
  auto node = std::ranges::find(placed, false) - placed.begin();
  for (size_t walked = 0; walked < steps.size(); ++walked)
    node = *std::ranges::find_if(needs[node], [&](int other) { return !placed[other]; });
  fail("{}: it depends on its own output; the nodes must not form a cycle", steps[node].place);
}

}  // namespace

ValueId Graph::new_value() {
  types.emplace_back();
  return static_cast<ValueId>(types.size()) - 1;
}

ValueId Graph::value_named(std::string_view name) const {
  const auto found = names.find(name);
  if (found == names.end()) fail("no input or node gives {}{}", in_quotes(name), suggestion(name, keys_of(names)));
  return found->second;
}

void Graph::append(Step step) {
  infer_step(step, types);
  steps.push_back(std::move(step));
}

std::string node_place(size_t node, const Op& op) { return fmt::format("nodes[{}] ({})", node, op.title()); }

PortTypes types_of(const std::vector<ValueId>& values, const std::vector<TensorType>& types) {
  PortTypes ports;
  for (const ValueId value : values) ports.push_back(value == kNoValue ? nullptr : &types[value]);
  return ports;
}

void infer_step(const Step& step, std::vector<TensorType>& types) {
  if (step.kind == Step::Kind::op) return within(step.place, [&] { infer_op(step, types); });
  types[step.outputs[0]] = types[step.inputs[0]];
}

std::vector<int> dependency_order(const std::vector<std::vector<int>>& needs) {
  std::vector<std::vector<int>> needed_by(needs.size());
  std::vector<size_t> waiting_for(needs.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int item = 0; item < std::ssize(needs); ++item) {
    for (const int other : needs[item]) needed_by[other].push_back(item);
    waiting_for[item] = needs[item].size();
    if (waiting_for[item] == 0) ready.push(item);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int item : needed_by[order.back()]) {
      if (--waiting_for[item] == 0) ready.push(item);
    }
  }
  return order;
}

Graph forward_graph(const PipelineConfig& config, const std::vector<Op>& ops) {
  Graph graph;
  for (const InputConfig& input : config.inputs) {
    graph.names[input.name] = graph.new_value();
    graph.types.back() = input.type;
  }
  require_values(config.constants);
  for (const Constant& constant : config.constants) {
    if (!graph.names.emplace(constant.name, graph.new_value()).second)
      fail("constants.{}: an input has that name too; remove one of them", constant.name);
    graph.types.back() = constant.value.type();
  }

  std::vector<Step> steps;
  std::vector<int> producers(graph.types.size(), -1);
  for (int node = 0; node < std::ssize(config.nodes); ++node) {
    const std::string place = node_place(node, ops[node]);
    steps.push_back(within(place, [&] { return declare_node(graph, config.nodes[node], ops[node]); }));
    steps.back().place = place;
    steps.back().node = node;
    producers.resize(graph.types.size(), node);
  }

  std::vector<std::vector<int>> needs(steps.size());
  for (Step& step : steps) {
    within(step.place, [&] { wire_inputs(graph, config.nodes[step.node], step); });
    for (const ValueId value : step.inputs) {
      if (value != kNoValue && producers[value] >= 0) needs[step.node].push_back(producers[value]);
    }
  }
  const std::vector<int> order = dependency_order(needs);
  if (order.size() < steps.size()) refuse_cycle(steps, needs, order);
  for (const int node : order) graph.append(std::move(steps[node]));
  return graph;
}

}  // namespace opdock

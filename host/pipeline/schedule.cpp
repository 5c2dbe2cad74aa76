// Decides which steps run, and in what order.
#include "pipeline/graph.h"

namespace opdock {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const Graph& graph) : graph_(graph), steps_(graph.steps), producers_(graph.types.size(), -1) {
    for (int index = 0; index < std::ssize(steps_); ++index) {
      for (const ValueId value : steps_[index].outputs) {
        if (value != kNoValue) producers_[value] = index;
      }
    }
  }

  std::vector<Step> run() {
    mark_needed();
    for (int index = 0; index < std::ssize(steps_); ++index) {
      if (runs_[index] && steps_[index].forward >= 0 && runs_[steps_[index].forward]) try_fusing(index);
    }
    mark_needed();

    std::vector<std::vector<int>> needs(steps_.size());
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (runs_[index]) needs[index] = producers_of(required_inputs(steps_[index]));
    }
    std::vector<Step> ordered;
    std::vector<bool> written(needed_.size());
    for (const int index : dependency_order(needs)) {
      if (runs_[index]) ordered.push_back(unwired(steps_[index], written));
    }
    return ordered;
  }

 private:
  // A gradient op's optional view of a forward output is no reason to compute that output.
  bool is_only_offered(const Step& step, size_t port) const {
    if (step.forward < 0 || !step.op.value().schema().inputs[port].optional) return false;
    return std::ranges::count(graph_.steps[step.forward].outputs, step.inputs[port]) > 0;
  }

  std::vector<ValueId> required_inputs(const Step& step) const {
    std::vector<ValueId> values;
    for (size_t port = 0; step.kind != Step::Kind::ones && port < step.inputs.size(); ++port) {
      if (step.inputs[port] != kNoValue && !is_only_offered(step, port)) values.push_back(step.inputs[port]);
    }
    return values;
  }

  std::vector<int> producers_of(const std::vector<ValueId>& values) const {
    std::vector<int> steps;
    for (const ValueId value : values) {
      if (producers_[value] >= 0) steps.push_back(producers_[value]);
    }
    return steps;
  }

  // The values that `roots` are computed from, and the steps on the way.
  void trace(std::vector<ValueId> roots, std::vector<bool>& values, std::vector<bool>& steps) const {
    values.assign(producers_.size(), false);
    steps.assign(steps_.size(), false);
    while (!roots.empty()) {
      const ValueId value = roots.back();
      roots.pop_back();
      values[value] = true;
      const int step = producers_[value];
      if (step < 0 || steps[step]) continue;
      steps[step] = true;
      std::ranges::copy(required_inputs(steps_[step]), std::back_inserter(roots));
    }
  }

  void mark_needed() { trace(graph_.outputs, needed_, runs_); }

  // Lets a gradient op give all that is needed of its forward op, unless it has to wait for that op itself.
  void try_fusing(int index) {
    Step& gradient = steps_[index];
    const Step& forward = steps_[gradient.forward];
    std::vector<std::pair<size_t, ValueId>> taken_over;
    for (size_t port = 0; port < forward.outputs.size(); ++port) {
      if (forward.outputs[port] == kNoValue || !needed_[forward.outputs[port]]) continue;
      const std::optional<size_t> offered = forward.op.value().gradient_wiring()->offered[port];
      if (!offered) return;
      taken_over.emplace_back(*offered, forward.outputs[port]);
    }
    std::vector<bool> values;
    std::vector<bool> waits_for;
    trace(required_inputs(gradient), values, waits_for);
    if (waits_for[gradient.forward]) return;
    for (const auto& [port, value] : taken_over) {
      gradient.outputs[port] = value;
      producers_[value] = index;
    }
  }

  Step unwired(Step step, std::vector<bool>& written) const {
    for (size_t port = 0; port < step.inputs.size(); ++port) {
      if (step.inputs[port] != kNoValue && is_only_offered(step, port) && !written[step.inputs[port]])
        step.inputs[port] = kNoValue;
    }
    for (size_t port = 0; port < step.outputs.size(); ++port) {
      ValueId& value = step.outputs[port];
      if (value != kNoValue && !needed_[value] && step.op && step.op->schema().outputs[port].optional) value = kNoValue;
      if (value == kNoValue) continue;
      written[value] = true;
      if (step.op && step.op->schema().outputs[port].accumulates) step.accumulated.push_back(value);
    }
    return step;
  }

  const Graph& graph_;
  std::vector<Step> steps_;
  std::vector<int> producers_;
  std::vector<bool> needed_;
  std::vector<bool> runs_;
};

}  // namespace

std::vector<Step> schedule(const Graph& graph) { return Scheduler(graph).run(); }

}  // namespace opdock

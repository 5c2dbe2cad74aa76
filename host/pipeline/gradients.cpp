// Reverse-mode differentiation, by each op's own gradient op.
#include "call/inference.h"
#include "core/wording.h"
#include "pipeline/graph.h"

namespace opdock {
namespace {

class Differentiator {
 public:
  /// `subjects` are the values whose gradients are wanted.
  Differentiator(Graph& graph, const std::vector<ValueId>& subjects)
      : graph_(graph),
        forward_steps_(std::ssize(graph.steps)),
        varies_(graph.types.size()),
        gradients_(graph.types.size(), kNoValue) {
    for (const ValueId value : subjects) varies_[value] = true;
    for (const Step& step : graph.steps) {
      if (!reads_what_varies(step)) continue;
      for (const ValueId value : step.outputs) {
        if (value != kNoValue && is_floating(graph.types[value].dtype)) varies_[value] = true;
      }
    }
  }

  void run(ValueId loss, std::optional<ValueId> upstream) {
    gradients_[loss] = upstream ? *upstream : append_simple(Step::Kind::ones, {loss});
    for (auto index = static_cast<int>(forward_steps_) - 1; index >= 0; --index) {
      Step forward = graph_.steps[index];
      const bool reached =
          std::ranges::any_of(forward.outputs, [&](ValueId value) { return gradient_of(value) != kNoValue; });
      if (!reached || !reads_what_varies(forward)) continue;
      if (add_saved_outputs(forward)) graph_.steps[index] = forward;
      Step step = within(forward.place, [&] { return gradient_step(forward); });
      step.forward = index;
      graph_.append(step);
      collect(forward, step);
    }
  }

  ValueId gradient_of(ValueId value) const { return value == kNoValue ? kNoValue : gradients_[value]; }

 private:
  bool varies(ValueId value) const { return value != kNoValue && varies_[value]; }
  bool reads_what_varies(const Step& step) const {
    return std::ranges::any_of(step.inputs, [&](ValueId value) { return varies(value); });
  }

  ValueId append_simple(Step::Kind kind, std::vector<ValueId> inputs) {
    const ValueId result = graph_.new_value();
    graph_.append({kind, kind == Step::Kind::add ? "add gradients" : "ones", std::move(inputs), {result}});
    return result;
  }

  // Returns whether the gradient op needs any output that the config does not name.
  bool add_saved_outputs(Step& forward) {
    const std::optional<Op> gradient = forward.op.value().gradient();
    bool added = false;
    for (size_t port = 0; gradient && port < gradient->schema().inputs.size(); ++port) {
      const auto [kind, output] = forward.op.value().gradient_wiring()->reads[port];
      if (kind != GradientWiring::Source::Kind::output || gradient->schema().inputs[port].optional) continue;
      if (forward.outputs[output] != kNoValue) continue;
      forward.outputs[output] = graph_.new_value();
      gradients_.resize(graph_.types.size(), kNoValue);
      added = true;
    }
    if (added) infer_step(forward, graph_.types);
    return added;
  }

  // A gradient that silently left out a path would be wrong, so each path must be differentiable.
  void require_differentiable(const Step& forward, const OpSchema& op, const GradientWiring& wiring) const {
    for (size_t port = 0; port < op.outputs.size(); ++port) {
      if (gradient_of(forward.outputs[port]) != kNoValue && !wiring.upstreams[port]) {
        fail("the loss depends on its output {}, through which no gradient flows", op.outputs[port].name);
      }
    }
    for (size_t port = 0; port < op.inputs.size(); ++port) {
      if (varies(forward.inputs[port]) && !wiring.gradients[port]) {
        fail("a wanted gradient passes through its input {}, but it has no gradient for that", op.inputs[port].name);
      }
    }
  }

  ValueId value_read(const GradientWiring::Source& source, const PortSchema& port, const Step& forward) const {
    using Kind = GradientWiring::Source::Kind;
    if (source.kind == Kind::input) return forward.inputs[source.port];
    const ValueId output = forward.outputs[source.port];
    const ValueId value = source.kind == Kind::upstream ? gradient_of(output) : output;
    if (value != kNoValue || port.optional) return value;
    fail("its gradient op needs {}, so the loss must depend on {}", port.name,
         forward.op.value().schema().outputs[source.port].name);
  }

  Step gradient_step(const Step& forward) {
    const OpSchema& op = forward.op.value().schema();
    const std::optional<Op> gradient = forward.op.value().gradient();
    if (!gradient) fail("a wanted gradient passes through it, but it has no gradient op");
    const OpSchema& schema = gradient->schema();
    const GradientWiring& wiring = *forward.op.value().gradient_wiring();
    require_differentiable(forward, op, wiring);

    Step step;
    step.place = node_place(forward.node, *gradient);
    step.op = gradient;
    step.attributes =
        std::make_shared<const BoundAttributes>(schema, attributes_for(schema, forward.attributes->values()));
    step.node = forward.node;
    for (size_t port = 0; port < schema.inputs.size(); ++port)
      step.inputs.push_back(value_read(wiring.reads[port], schema.inputs[port], forward));
    for (const PortSchema& port : schema.outputs) step.outputs.push_back(port.optional ? kNoValue : graph_.new_value());
    for (size_t port = 0; port < op.inputs.size(); ++port) {
      if (!varies(forward.inputs[port])) continue;
      ValueId& result = step.outputs[wiring.gradients[port].value()];
      if (result == kNoValue) result = graph_.new_value();
    }
    return step;
  }

  void collect(const Step& forward, const Step& gradient) {
    const GradientWiring& wiring = *forward.op.value().gradient_wiring();
    for (size_t port = 0; port < forward.inputs.size(); ++port) {
      const ValueId value = forward.inputs[port];
      if (!varies(value)) continue;
      const ValueId part = gradient.outputs[wiring.gradients[port].value()];
      gradients_[value] =
          gradients_[value] == kNoValue ? part : append_simple(Step::Kind::add, {gradients_[value], part});
    }
  }

  Graph& graph_;
  ptrdiff_t forward_steps_;
  std::vector<bool> varies_;  // Whether a value depends on a subject.
  std::vector<ValueId> gradients_;
};

ValueId floating_value(const Graph& graph, std::string_view name) {
  const ValueId value = graph.value_named(name);
  if (!is_floating(graph.types[value].dtype)) {
    fail("{} is {}, and only floating values have gradients", in_quotes(name), name_of(graph.types[value].dtype));
  }
  return value;
}

std::optional<ValueId> declared_upstream(const Graph& graph, const std::string& loss) {
  const auto found = graph.names.find(gradient_name(loss));
  if (found == graph.names.end()) return std::nullopt;
  const TensorType& given = graph.types[found->second];
  const TensorType& wanted = graph.types[graph.value_named(loss)];
  const auto may_match = [](int64_t a, int64_t b) { return a == b || a == kUnknownDim || b == kUnknownDim; };
  if (given.dtype != wanted.dtype || !std::ranges::equal(given.shape, wanted.shape, may_match)) {
    fail("{} is {}, but {} is {}; they must match", found->first, text_of(given), loss, text_of(wanted));
  }
  return found->second;
}

std::string output_place(size_t index) { return fmt::format("outputs[{}]", index); }

// Each output needs a buffer of its own, which a step of every run writes.
void copy_shared_outputs(Graph& graph, size_t given_count) {
  std::vector<bool> is_free(graph.types.size(), true);
  std::fill_n(is_free.begin(), given_count, false);
  for (const Step& step : graph.steps) {
    if (step.kind == Step::Kind::ones) is_free[step.outputs[0]] = false;
  }
  for (ValueId& output : graph.outputs) {
    if (is_free[output]) {
      is_free[output] = false;
      continue;
    }
    const ValueId copy = graph.new_value();
    graph.append({Step::Kind::copy, "copy", {std::exchange(output, copy)}, {copy}});
  }
}

}  // namespace

void add_outputs(Graph& graph, const PipelineConfig& config) {
  const ValueId loss = config.loss ? within("loss", [&] { return floating_value(graph, *config.loss); }) : kNoValue;
  const auto upstream =
      config.loss ? within("loss", [&] { return declared_upstream(graph, *config.loss); }) : std::nullopt;

  std::vector<size_t> gradient_outputs;
  std::vector<ValueId> subjects;
  for (const std::string& name : config.outputs) {
    within(output_place(graph.outputs.size()), [&] {
      const std::optional<std::string> subject = gradient_subject(name);
      if (!subject || graph.names.contains(name)) return graph.outputs.push_back(graph.value_named(name));
      if (!config.loss) fail(R"({} is a gradient, so the pipeline needs a "loss")", in_quotes(name));
      subjects.push_back(floating_value(graph, *subject));
      gradient_outputs.push_back(graph.outputs.size());
      graph.outputs.push_back(kNoValue);
    });
  }

  if (!subjects.empty()) {
    Differentiator differentiator(graph, subjects);
    differentiator.run(loss, upstream);
    for (size_t at = 0; at < subjects.size(); ++at) {
      const size_t index = gradient_outputs[at];
      graph.outputs[index] = differentiator.gradient_of(subjects[at]);
      if (graph.outputs[index] != kNoValue) continue;
      fail("{}: the loss does not depend on {}", output_place(index),
           in_quotes(gradient_subject(config.outputs[index]).value()));
    }
  }
  copy_shared_outputs(graph, config.inputs.size() + config.constants.size());
}

}  // namespace opdock

// Derives the schemas of NAME_grad and NAME_grad_grad from NAME's.
#pragma once

#include <opdock/sdk/schema.h>

#include <algorithm>
#include <string>
#include <vector>

namespace opdock::sdk::detail {

template <class Named>
int index_of(const std::vector<Named>& list, const std::string& name) {
  const auto found = std::ranges::find(list, name, &Named::name);
  return found == list.end() ? -1 : static_cast<int>(found - list.begin());
}

inline bool holds(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// For an op whose calls may be stacked, in all ports but those that are shared.
inline Op::Batch stacking(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
                          const std::vector<std::string>& shared, bool has_plain_mean) {
  Op::Batch batch{.batched = {}, .shared = shared, .has_plain_mean = has_plain_mean};
  for (const auto* ports : {&inputs, &outputs}) {
    for (const Port& port : *ports) {
      if (!holds(shared, port.name)) batch.batched.push_back(port.name);
    }
  }
  return batch;
}

/// The position of the port P among `ports`, if `name` is "P@GRAD". Otherwise -1.
inline int index_of_differentiated(const std::vector<Port>& ports, const std::string& name) {
  if (!name.ends_with(kGradientSuffix)) return -1;
  return index_of(ports, name.substr(0, name.size() + 1 - sizeof kGradientSuffix));
}

inline Port port_to_read(const Op& forward, const std::string& name, uint32_t upstream_flags) {
  if (const int input = index_of(forward.inputs, name); input >= 0) return forward.inputs[input];
  if (const int output = index_of(forward.outputs, name); output >= 0)
    return {name, forward.outputs[output].doc, forward.outputs[output].dtypes};
  const int output = index_of_differentiated(forward.outputs, name);
  if (output < 0) fail("the gradient of ", forward.name, " reads ", name, ", which is no port or output's gradient");
  const Port& result = forward.outputs[output];
  return {name, "The gradient that arrives at " + result.name + ".", result.dtypes, upstream_flags};
}

inline Op gradient_op(const Op& forward, const Gradient& gradient, bool upstream_is_optional) {
  const Port& result = forward.outputs.at(0);
  std::vector<std::string> reads = gradient.reads;
  if (reads.empty()) reads.push_back(result.name + kGradientSuffix);

  Op op = forward;
  op.name += "_grad";
  op.doc = "The gradient of " + forward.name + ".";
  op.gradient.reset();
  std::erase_if(op.inputs, [&](const Port& input) { return holds(reads, input.name); });
  for (const std::string& name : reads)
    op.inputs.push_back(port_to_read(forward, name, upstream_is_optional ? kOptional : kRequired));
  op.outputs.clear();
  for (const std::string& name : gradient.inputs) {
    const int input = index_of(forward.inputs, name);
    if (input < 0) fail(forward.name, " has a gradient for ", name, ", which is none of its inputs");
    const uint32_t flags = OPDOCK_PORT_OPTIONAL | (holds(gradient.accumulated, name) ? OPDOCK_PORT_ACCUMULATES : 0);
    op.outputs.push_back(
        {name + kGradientSuffix, "The gradient of " + name + ".", forward.inputs[input].dtypes, flags});
  }
  if (gradient.offers_loss && !holds(reads, result.name))
    op.outputs.push_back({result.name, result.doc, result.dtypes, kOptional});
  return op;
}

inline Op gradient_op(const Op& forward) {
  const Gradient& gradient = forward.gradient.value();
  const auto arrives = [](const std::string& name) { return name.ends_with(kGradientSuffix); };
  const auto upstreams = std::ranges::count_if(gradient.reads, arrives);
  if (upstreams == 0 && !gradient.reads.empty())
    fail("the gradient of ", forward.name, " must read an output's gradient, such as ", forward.outputs.at(0).name,
         kGradientSuffix);
  return gradient_op(forward, gradient, upstreams > 1);
}

/// The gradient op's own gradient op. It reaches the inputs that have a gradient, and all that the op does not take.
inline Op second_derivative_op(const Op& forward, const Op& backward) {
  Gradient second{.inputs = forward.gradient.value().inputs, .offers_loss = false};
  for (const std::string& name : second.inputs) second.reads.push_back(name + kGradientSuffix + kGradientSuffix);
  for (const Port& input : backward.inputs) {
    if (index_of(forward.inputs, input.name) < 0) second.inputs.push_back(input.name);
  }
  Op op = gradient_op(backward, second, true);
  op.doc = "The second derivative of " + forward.name + ".";
  return op;
}

}  // namespace opdock::sdk::detail

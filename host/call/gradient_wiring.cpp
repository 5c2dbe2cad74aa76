#include <opdock/gradient_wiring.h>

#include "call/plugin.h"
#include "core/fail.h"

namespace opdock {
namespace {

template <class Named>
std::optional<size_t> position_of(const std::vector<Named>& list, const std::optional<std::string>& name) {
  const int index = name ? index_of(list, *name) : -1;
  return index < 0 ? std::nullopt : std::optional<size_t>(index);
}

GradientWiring::Source source_named(const OpSchema& op, const std::string& name) {
  using Kind = GradientWiring::Source::Kind;
  if (const auto input = position_of(op.inputs, name)) return {Kind::input, *input};
  if (const auto output = position_of(op.outputs, gradient_subject(name))) return {Kind::upstream, *output};
  if (const auto output = position_of(op.outputs, name); output && !gradient_subject(name))
    return {Kind::output, *output};
  fail("its gradient op reads {}, which is none of its ports, nor an output's gradient", name);
}

}  // namespace

GradientWiring wire_gradient(const OpSchema& op, const OpSchema& gradient) {
  using Positions = GradientWiring::Positions;
  GradientWiring wiring{
      {}, {}, Positions(op.inputs.size()), Positions(op.outputs.size()), Positions(op.outputs.size())};
  for (const PortSchema& port : gradient.inputs) {
    const GradientWiring::Source source = source_named(op, port.name);
    if (source.kind == GradientWiring::Source::Kind::upstream) wiring.upstreams[source.port] = wiring.reads.size();
    wiring.reads.push_back(source);
  }
  for (size_t output = 0; output < gradient.outputs.size(); ++output) {
    const std::string& name = gradient.outputs[output].name;
    const std::optional<std::string> subject = gradient_subject(name);
    const std::optional<size_t> port = subject ? position_of(op.inputs, subject) : position_of(op.outputs, name);
    if (!port) fail("its gradient op gives {}, which is none of its outputs, nor an input's gradient", name);
    (subject ? wiring.gradients : wiring.offered)[*port] = output;
  }
  for (const AttributeSchema& attribute : gradient.attributes) {
    if (!wiring.attributes.emplace_back(position_of(op.attributes, attribute.name)) && attribute.required)
      fail("its gradient op requires the attribute {}, which it lacks", attribute.name);
  }
  return wiring;
}

std::optional<size_t> differentiated_input(const OpSchema& gradient, size_t output) {
  return position_of(gradient.inputs, gradient_subject(gradient.outputs.at(output).name));
}

}  // namespace opdock

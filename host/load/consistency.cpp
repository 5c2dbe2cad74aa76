#include <set>

#include "call/attributes.h"
#include "core/fail.h"
#include "core/wording.h"
#include "load/tables.h"

namespace opdock {
namespace {

template <class Named>
void require_good_names(const std::vector<Named>& list, std::string_view what, int most_gradient_suffixes = 0) {
  std::set<std::string_view> seen;
  for (const Named& item : list) {
    std::string stem = item.name;
    for (int suffix = 0; suffix < most_gradient_suffixes; ++suffix) stem = gradient_subject(stem).value_or(stem);
    if (!is_identifier(stem)) {
      fail("one of its {} is named {}, which is no identifier", what, in_quotes(item.name));
    }
    if (!seen.insert(item.name).second) fail("two of its {} are named {}", what, item.name);
  }
}

void check_attribute(const AttributeSchema& attribute) {
  for (const std::optional<Value>& bound : {attribute.minimum, attribute.maximum}) {
    if (bound && !std::holds_alternative<double>(*bound) && !std::holds_alternative<int64_t>(*bound)) {
      fail("the range of {} has a bound that is no number", attribute.name);
    }
  }
  if (attribute.default_value)
    within("a default is wrong", [&] { checked_value(attribute, *attribute.default_value); });
}

void check_op(const OpSchema& op) {
  if (op.inputs.empty() || op.inputs[0].optional) fail("it needs a first input that is not optional");
  if (op.outputs.empty()) fail("it has no output");
  // Only there may X@GRAD@GRAD stand, so that what loads here also loads in a host without second derivatives.
  const int suffixes = op.is_second_derivative ? 2 : 1;
  require_good_names(op.inputs, "inputs", suffixes);
  require_good_names(op.outputs, "outputs", suffixes);
  require_good_names(op.attributes, "attributes");
  std::ranges::for_each(op.attributes, check_attribute);
}

std::optional<GradientWiring> wiring_of(const OpSchema& op, const PluginSchema& plugin) {
  if (op.gradient.empty()) return std::nullopt;
  const int gradient = index_of(plugin.ops, op.gradient);
  if (gradient < 0) fail("its gradient op {} is not in the plugin", in_quotes(op.gradient));
  return wire_gradient(op, plugin.ops[gradient]);
}

}  // namespace

void connect_ops(PluginTables& plugin) {
  const PluginSchema& schema = plugin.schema;
  if (!is_identifier(schema.name)) fail("it is named {}, which is no identifier", in_quotes(schema.name));
  if (schema.ops.empty()) fail("it has no ops");
  require_good_names(schema.ops, "ops");
  for (size_t index = 0; index < schema.ops.size(); ++index) {
    within(schema.ops[index].name, [&] {
      check_op(schema.ops[index]);
      plugin.code[index].wiring = wiring_of(schema.ops[index], schema);
    });
  }
}

}  // namespace opdock

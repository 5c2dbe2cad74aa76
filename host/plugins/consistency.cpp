#include <set>

#include "core/fail.h"
#include "core/wording.h"
#include "plugins/attributes.h"
#include "plugins/tables.h"

namespace opdock {
namespace {

template <class Named>
void require_good_names(const std::vector<Named>& list, std::string_view what) {
  std::set<std::string_view> seen;
  for (const Named& item : list) {
    const bool is_port = std::is_same_v<Named, PortSchema>;
    if (!is_identifier(is_port ? gradient_subject(item.name).value_or(item.name) : item.name)) {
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

void check_gradient(const OpSchema& op, const OpSchema& gradient) {
  for (const PortSchema& port : gradient.inputs) {
    const std::optional<std::string> subject = gradient_subject(port.name);
    if (index_of(op.outputs, subject.value_or(port.name)) >= 0 || index_of(op.inputs, port.name) >= 0) continue;
    fail("its gradient op reads {}, which is none of its ports, nor an output's gradient", port.name);
  }
  for (const PortSchema& port : gradient.outputs) {
    const std::optional<std::string> subject = gradient_subject(port.name);
    if (subject ? index_of(op.inputs, *subject) >= 0 : index_of(op.outputs, port.name) >= 0) continue;
    fail("its gradient op gives {}, which is none of its outputs, nor an input's gradient", port.name);
  }
  for (const AttributeSchema& attribute : gradient.attributes) {
    if (attribute.required && index_of(op.attributes, attribute.name) < 0) {
      fail("its gradient op requires the attribute {}, which it lacks", attribute.name);
    }
  }
}

void check_op(const OpSchema& op, const PluginSchema& plugin) {
  if (op.inputs.empty() || op.inputs[0].optional) fail("it needs a first input that is not optional");
  if (op.outputs.empty()) fail("it has no output");
  require_good_names(op.inputs, "inputs");
  require_good_names(op.outputs, "outputs");
  require_good_names(op.attributes, "attributes");
  std::ranges::for_each(op.attributes, check_attribute);
  if (op.gradient.empty()) return;
  const int gradient = index_of(plugin.ops, op.gradient);
  if (gradient < 0) fail("its gradient op {} is not in the plugin", in_quotes(op.gradient));
  check_gradient(op, plugin.ops[gradient]);
}

}  // namespace

void require_consistent(const PluginSchema& plugin) {
  if (!is_identifier(plugin.name)) fail("it is named {}, which is no identifier", in_quotes(plugin.name));
  if (plugin.ops.empty()) fail("it has no ops");
  require_good_names(plugin.ops, "ops");
  for (const OpSchema& op : plugin.ops) within(op.name, [&] { check_op(op, plugin); });
}

}  // namespace opdock

// What the tables should hold beyond what loading needs.
#include "check/checks.h"
#include "core/fail.h"
#include "core/wording.h"

namespace opdock::check {

Verdict check_documentation(const PluginSchema& plugin) {
  std::vector<std::string> missing;
  const auto note = [&](const auto& item, const std::string& owner) {
    if (item.doc.empty()) missing.push_back(owner + item.name);
  };
  note(plugin, "the plugin ");
  for (const OpSchema& op : plugin.ops) {
    note(op, "");
    for (const PortSchema& port : op.inputs) note(port, op.name + ".");
    for (const PortSchema& port : op.outputs) note(port, op.name + ".");
    for (const AttributeSchema& attribute : op.attributes) note(attribute, op.name + ".");
  }
  return missing.empty() ? Verdict() : Verdict{Status::failed, "write a doc for " + listed(missing)};
}

Verdict check_completeness(const PluginSchema& plugin) {
  for (const OpSchema& op : plugin.ops) {
    const auto expects_nothing = [](const Example& example) { return example.outputs.empty(); };
    if (!op.is_second_derivative && std::ranges::all_of(op.examples, expects_nothing)) {
      fail("{} has no worked example with expected outputs; add one, since a host tests each new version on them",
           op.name);
    }
    for (const DType dtype : op.inputs[0].dtypes) {
      const auto runs_anywhere = [&](const KernelSchema& kernel) {
        return kernel.dtype == dtype && kernel.device == DeviceKind::cpu && kernel.isa == Isa::baseline;
      };
      if (std::ranges::any_of(op.kernels, runs_anywhere)) continue;
      fail("{}.{} takes {}, but there is no baseline CPU kernel for it; add one, or remove the dtype", op.name,
           op.inputs[0].name, name_of(dtype));
    }
  }
  return {};
}

}  // namespace opdock::check

#include <opdock/op.h>

#include "core/fail.h"
#include "core/wording.h"
#include "plugins/direct_call.h"
#include "plugins/plugin.h"

namespace opdock {

const OpSchema& Op::schema() const { return plugin_schema().ops[index_]; }
const PluginSchema& Op::plugin_schema() const { return plugin_->schema(); }
std::string Op::title() const { return schema().name + " " + plugin_schema().version.text(); }

std::optional<Op> Op::gradient() const {
  if (schema().gradient.empty()) return std::nullopt;
  return Op(plugin_, index_of(plugin_schema().ops, schema().gradient));
}

Tensors Op::call(const Tensors& inputs, const Attributes& attributes, const std::vector<std::string>& outputs,
                 const CallOptions& options) const {
  return within(title(), [&] {
    ThreadPool threads(options.threads);
    const Target target{options.device, std::min(options.isa.value_or(best_isa()), best_isa()), &threads};
    return call_directly(
        *this, inputs, attributes, outputs, target,
        [&](const TensorType& type, std::string_view /*name*/) { return Tensor(type, options.device); });
  });
}

}  // namespace opdock

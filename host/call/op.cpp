#include <opdock/op.h>

#include "call/direct_call.h"
#include "call/plugin.h"
#include "core/fail.h"
#include "core/wording.h"

namespace opdock {

const OpSchema& Op::schema() const { return plugin_schema().ops[index_]; }
const PluginSchema& Op::plugin_schema() const { return plugin_->schema(); }
std::string Op::title() const { return schema().name + " " + plugin_schema().version.text(); }

std::optional<Op> Op::gradient() const {
  if (schema().gradient.empty()) return std::nullopt;
  return Op(plugin_, index_of(plugin_schema().ops, schema().gradient));
}

const GradientWiring* Op::gradient_wiring() const {
  const std::optional<GradientWiring>& wiring = Plugin::code_of(*this).wiring;
  return wiring ? &*wiring : nullptr;
}

Tensors Op::call(const Tensors& inputs, const Attributes& attributes, const std::vector<std::string>& outputs,
                 const CallOptions& options) const {
  return within(title(), [&] {
    return call_directly(
        *this, inputs, attributes, outputs, options,
        [&](const TensorType& type, std::string_view /*name*/) { return Tensor(type, options.device); });
  });
}

}  // namespace opdock

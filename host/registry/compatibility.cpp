#include "registry/compatibility.h"

#include <fmt/format.h>

#include <cmath>

#include "call/inference.h"
#include "core/wording.h"

namespace opdock {
namespace {

double bound_or(const std::optional<Value>& bound, double otherwise) {
  if (!bound) return otherwise;
  return std::holds_alternative<double>(*bound) ? std::get<double>(*bound)
                                                : static_cast<double>(std::get<int64_t>(*bound));
}

// Whether `inner` refuses any value that `outer` takes.
bool is_narrower(const AttributeSchema& inner, const AttributeSchema& outer) {
  const auto low = [](const AttributeSchema& each) {
    return std::pair(bound_or(each.minimum, -HUGE_VAL), each.above_minimum);
  };
  const auto high = [](const AttributeSchema& each) {
    return std::pair(-bound_or(each.maximum, HUGE_VAL), each.below_maximum);
  };
  const auto is_lost = [&](const std::string& choice) { return std::ranges::count(inner.choices, choice) == 0; };
  const bool loses_choices =
      !inner.choices.empty() && (outer.choices.empty() || std::ranges::any_of(outer.choices, is_lost));
  return low(inner) > low(outer) || high(inner) > high(outer) || loses_choices;
}

class Comparison {
 public:
  explicit Comparison(bool with_cuda) : with_cuda_(with_cuda) {}

  SchemaChanges of_plugins(const PluginSchema& earlier, const PluginSchema& later) {
    pair_up(
        "the op ", earlier.ops, later.ops, [](const OpSchema& /*op*/) { return false; },
        [&](const OpSchema& old, const OpSchema& now) { compare_ops(old, now); });
    return changes_;
  }

  SchemaChanges of_op(std::string_view name, const PluginSchema& earlier, const PluginSchema& later) {
    constexpr int kDerivatives = 2;
    const OpSchema* old = &earlier.ops.at(index_of(earlier.ops, name));
    const OpSchema* now = &later.ops.at(index_of(later.ops, name));
    compare_ops(*old, *now);
    for (int order = 1; order <= kDerivatives && !old->gradient.empty() && !now->gradient.empty(); ++order) {
      old = &earlier.ops[index_of(earlier.ops, old->gradient)];
      now = &later.ops[index_of(later.ops, now->gradient)];
      compare_ops(*old, *now);
    }
    return changes_;
  }

 private:
  template <class Named, class IsRequired, class Compare>
  void pair_up(const std::string& owner, const std::vector<Named>& earlier, const std::vector<Named>& later,
               const IsRequired& is_required, const Compare& compare) {
    for (const Named& old : earlier) {
      const int index = index_of(later, old.name);
      index < 0 ? changes_.breaking.push_back(owner + old.name + " is gone") : compare(old, later[index]);
    }
    for (const Named& now : later) {
      const bool was_required = index_of(earlier, now.name) >= 0 && is_required(earlier[index_of(earlier, now.name)]);
      if (is_required(now) && !was_required) {
        changes_.breaking.push_back(owner + now.name + " is now required");
      } else if (index_of(earlier, now.name) < 0) {
        changes_.additions.push_back(owner + now.name + " is new");
      }
    }
  }

  // Callers pass inputs by position, and take results so.
  void compare_order(const std::string& owner, const OpSchema& old, const OpSchema& now) {
    for (int port = 0; port < std::ssize(old.inputs); ++port) {
      if (const int index = index_of(now.inputs, old.inputs[port].name); index >= 0 && index != port)
        return changes_.breaking.push_back(owner + old.inputs[port].name + " has moved among the inputs");
    }
    int last = -1;
    for (const PortSchema& port : old.outputs) {
      const int index = port.intermediate ? -1 : index_of(now.outputs, port.name);
      if (index >= 0 && std::exchange(last, index) > index)
        return changes_.breaking.push_back(owner + port.name + " has moved among the outputs");
    }
  }

  void compare_ops(const OpSchema& old, const OpSchema& now) {
    const std::string owner = old.name + ".";
    pair_up(
        owner, old.inputs, now.inputs, [](const PortSchema& port) { return !port.optional; },
        [&](const PortSchema& before, const PortSchema& after) {
          for (const DType dtype : kDTypes) {
            if (before.takes(dtype) == after.takes(dtype)) continue;
            (after.takes(dtype) ? changes_.additions : changes_.breaking)
                .push_back(fmt::format("{}{} {} takes {}", owner, before.name, after.takes(dtype) ? "now" : "no longer",
                                       name_of(dtype)));
          }
        });
    pair_up(
        owner, old.outputs, now.outputs, [](const PortSchema& /*port*/) { return false; },
        [&](const PortSchema& before, const PortSchema& after) {
          if (after.intermediate && !before.intermediate)
            changes_.breaking.push_back(owner + before.name + " is now an intermediate");
        });
    compare_order(owner, old, now);
    pair_up(
        owner, old.attributes, now.attributes, [](const AttributeSchema& attribute) { return attribute.required; },
        [&](const AttributeSchema& before, const AttributeSchema& after) {
          compare_attributes(owner + before.name, before, after);
        });
    if (!old.gradient.empty() && now.gradient.empty())
      changes_.breaking.push_back(old.name + " no longer has a gradient");
    for (const Device device : {kCpu, kCuda}) {
      if (device == kCuda && !with_cuda_) break;
      const auto is_lost = [&](const KernelSchema& kernel) {
        return kernel.device == device.kind && std::ranges::none_of(now.kernels, [&](const KernelSchema& kept) {
                 return kept.device == kernel.device && kept.dtype == kernel.dtype && kept.isa <= kernel.isa;
               });
      };
      if (std::ranges::any_of(old.kernels, is_lost))
        changes_.breaking.push_back(fmt::format("{} has lost {} kernels{}", old.name, device.name(),
                                                device == kCuda ? ", as a build without nvcc does" : ""));
    }
  }

  void compare_attributes(const std::string& name, const AttributeSchema& before, const AttributeSchema& after) {
    if (before.type != after.type)
      changes_.breaking.push_back(fmt::format("{} is now of type {}", name, name_of(after.type)));
    if (!before.required && before.default_value != after.default_value)
      changes_.breaking.push_back(name + " has another default");
    if (is_narrower(after, before)) {
      changes_.breaking.push_back(fmt::format("{} must now be {}", name, after.allowed()));
    } else if (is_narrower(before, after)) {
      changes_.additions.push_back(name + " takes more values");
    }
  }

  bool with_cuda_;
  SchemaChanges changes_;
};

}  // namespace

SchemaChanges plugin_changes(const PluginSchema& earlier, const PluginSchema& later) {
  return Comparison(/*with_cuda=*/true).of_plugins(earlier, later);
}

SchemaChanges op_changes(std::string_view op, const PluginSchema& earlier, const PluginSchema& later, bool with_cuda) {
  return Comparison(with_cuda).of_op(op, earlier, later);
}

std::string inference_change(const Op& earlier, const Op& later, const Tensors& inputs, const Attributes& attributes) {
  const auto types = [&](const Op& op) {
    const auto outputs = infer(op, input_types(op.schema(), inputs), BoundAttributes(op.schema(), attributes));
    return texts_of(earlier.schema().outputs, [&](const PortSchema& port) {
      const std::optional<InferredOutput>& output = outputs[index_of(op.schema().outputs, port.name)];
      return port.name + " " + (output ? text_of(output->type) : "absent");
    });
  };
  std::optional<std::vector<std::string>> before;
  try {
    before = types(earlier);
    const std::vector<std::string> after = types(later);
    if (after == before) return {};
    return fmt::format("{} now gives {}, not {}", later.schema().name, listed(after), listed(*before));
  } catch (const Error& error) {
    return before ? fmt::format("{} now refuses them: {}", later.schema().name, error.what()) : "";
  }
}

}  // namespace opdock

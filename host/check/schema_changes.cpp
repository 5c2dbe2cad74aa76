// Whether one version's schema may follow another's.
#include <fmt/format.h>
#include <opdock/testing.h>

#include <cmath>

#include "check/checks.h"
#include "core/wording.h"
#include "plugins/examples.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

double number_in(const std::optional<Value>& bound, double otherwise) {
  if (!bound) return otherwise;
  return std::holds_alternative<double>(*bound) ? std::get<double>(*bound)
                                                : static_cast<double>(std::get<int64_t>(*bound));
}

// Whether `inner` refuses any value that `outer` takes.
bool is_narrower(const AttributeSchema& inner, const AttributeSchema& outer) {
  const auto low = [](const AttributeSchema& each) {
    return std::pair(number_in(each.minimum, -HUGE_VAL), each.above_minimum);
  };
  const auto high = [](const AttributeSchema& each) {
    return std::pair(-number_in(each.maximum, HUGE_VAL), each.below_maximum);
  };
  const auto is_lost = [&](const std::string& choice) { return std::ranges::count(inner.choices, choice) == 0; };
  const bool loses_choices =
      !inner.choices.empty() && (outer.choices.empty() || std::ranges::any_of(outer.choices, is_lost));
  return low(inner) > low(outer) || high(inner) > high(outer) || loses_choices;
}

class Comparison {
 public:
  SchemaChanges of(const std::vector<Op>& earlier, const std::vector<Op>& later) {
    const std::vector<OpSchema>& later_ops = later[0].plugin_schema().ops;
    pair_up(
        "the op ", earlier[0].plugin_schema().ops, later_ops, [](const OpSchema& /*op*/) { return false; },
        [&](const OpSchema& old, const OpSchema& now) { compare_ops(old, now); });
    for (const Op& old : earlier) {
      const int index = index_of(later_ops, old.schema().name);
      if (index >= 0 && changes_.breaking.empty()) compare_inference(old, later[index]);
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
        [](const PortSchema& /*before*/, const PortSchema& /*after*/) {});
    pair_up(
        owner, old.attributes, now.attributes, [](const AttributeSchema& attribute) { return attribute.required; },
        [&](const AttributeSchema& before, const AttributeSchema& after) {
          compare_attributes(owner + before.name, before, after);
        });
    if (!old.gradient.empty() && now.gradient.empty())
      changes_.breaking.push_back(old.name + " no longer has a gradient");
    for (const Device device : {kCpu, kCuda}) {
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

  void compare_inference(const Op& earlier, const Op& later) {
    constexpr int64_t kLargestSample = 100;
    for (const Sample& sample : samples_of(earlier, kLargestSample)) {
      const Tensors inputs = inputs_as(earlier.schema(), sample.inputs, testing::exact_dtype(earlier));
      const auto types = [&](const Op& op) {
        const auto outputs =
            infer(op, testing::input_types(op.schema(), inputs), BoundAttributes(op.schema(), sample.attributes));
        return texts_of(earlier.schema().outputs, [&](const PortSchema& port) {
          const std::optional<InferredOutput>& output = outputs[index_of(op.schema().outputs, port.name)];
          return port.name + " " + (output ? text_of(output->type) : "absent");
        });
      };
      const std::vector<std::string> before = types(earlier);
      std::vector<std::string> after;
      const std::string refusal = testing::error_of([&] { after = types(later); });
      if (after == before) continue;
      const std::string change =
          refusal.empty() ? fmt::format("gives {}, not {}", listed(after), listed(before)) : "refuses them: " + refusal;
      return changes_.breaking.push_back(fmt::format("with {}, {} now {}", sample.name, later.schema().name, change));
    }
  }

  SchemaChanges changes_;
};

}  // namespace

SchemaChanges schema_changes(const std::vector<Op>& earlier, const std::vector<Op>& later) {
  return Comparison().of(earlier, later);
}

Verdict check_schema_changes(const PluginSchema& earlier, const PluginSchema& later, const SchemaChanges& changes) {
  if (earlier.name != later.name)
    return {Status::failed, fmt::format("the plugin is named {}, not {}, so a host refuses its ops; keep the name",
                                        later.name, earlier.name)};
  if (!changes.breaking.empty()) {
    return {later.version.major > earlier.version.major ? Status::noted : Status::failed,
            fmt::format("these would break a pipeline: {}", fmt::join(changes.breaking, "; "))};
  }
  return {Status::passed, changes.additions.empty() ? "none" : fmt::to_string(fmt::join(changes.additions, "; "))};
}

Verdict check_version(const PluginSchema& earlier, const PluginSchema& later, const SchemaChanges& changes) {
  const Version before = earlier.version;
  const Version after = later.version;
  const auto should_be = [&](Version least, std::string_view why) {
    return Verdict{Status::failed, fmt::format("it is {}, but {}; make it {}", after.text(), why, least.text())};
  };
  if (after.major > before.major)
    return {Status::noted,
            fmt::format("{} is a new major version: it runs beside {}, and replaces it in no running pipeline",
                        after.text(), before.text())};
  if (!changes.breaking.empty())
    return should_be({before.major + 1, 0, 0}, "it breaks pipelines that ran on " + before.text());
  if (after < before)
    return should_be({before.major, before.minor, before.patch + 1}, "a host prefers " + before.text());
  if (!changes.additions.empty() && after.minor == before.minor)
    return should_be({before.major, before.minor + 1, 0}, "it adds to " + before.text());
  return {Status::passed, fmt::format("{} may replace {}", after.text(), before.text())};
}

}  // namespace opdock::check

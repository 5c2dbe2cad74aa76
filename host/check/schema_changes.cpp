// Whether one version's schema may follow another's.
#include <fmt/ranges.h>

#include "check/checks.h"
#include "core/wording.h"
#include "load/examples.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

std::string first_inference_change(const Op& earlier, const Op& later) {
  constexpr int64_t kLargestSample = 100;
  for (const Sample& sample : samples_of(earlier, kLargestSample)) {
    const Tensors inputs = inputs_as(earlier.schema(), sample.inputs, testing::exact_dtype(earlier));
    const std::string change = inference_change(earlier, later, inputs, sample.attributes);
    if (!change.empty()) return fmt::format("with {}, {}", sample.name, change);
  }
  return {};
}

}  // namespace

SchemaChanges schema_changes(const std::vector<Op>& earlier, const std::vector<Op>& later) {
  SchemaChanges changes = plugin_changes(earlier[0].plugin_schema(), later[0].plugin_schema());
  for (const Op& old : earlier) {
    if (!changes.breaking.empty()) break;
    const std::string change =
        first_inference_change(old, later[index_of(later[0].plugin_schema().ops, old.schema().name)]);
    if (!change.empty()) changes.breaking.push_back(change);
  }
  return changes;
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

#include "registry/succession.h"

#include <fmt/ranges.h>

#include "core/fail.h"
#include "core/wording.h"
#include "load/examples.h"
#include "registry/compatibility.h"

namespace opdock {
namespace {

std::vector<std::string> breaking_changes(const Op& earlier, const Op& later, bool with_cuda) {
  const OpSchema& schema = earlier.schema();
  SchemaChanges changes = op_changes(schema.name, earlier.plugin_schema(), later.plugin_schema(), with_cuda);
  if (!changes.breaking.empty()) return std::move(changes.breaking);
  for (const Example& example : schema.examples) {
    for (const DType dtype : schema.inputs[0].dtypes) {
      const std::string change =
          inference_change(earlier, later, inputs_as(schema, example.inputs, dtype), example.attributes);
      if (!change.empty()) return {fmt::format("with its example {}, {}", in_quotes(example.doc), change)};
    }
  }
  return {};
}

}  // namespace

std::vector<Op> candidates_to_succeed(const Op& current, const Needs& needs, const Catalog& catalog,
                                      const SearchPath& path) {
  const PluginSchema& plugin = current.plugin_schema();
  std::vector<Op> found = catalog.matches(path, current.schema().name, needs.range.or_major_of(plugin.version));
  std::erase_if(found, [&](const Op& op) { return op.plugin_schema().name != plugin.name; });
  return found;
}

void require_may_succeed(const Op& current, const Op& next, const Needs& needs) {
  std::vector<std::string> breaking;
  if (next.plugin_schema().version >= current.plugin_schema().version) {
    breaking = breaking_changes(current, next, needs.cuda_kernels);
  } else if (!needs.try_calls || next.plugin_schema().version >= needs.first_version->version) {
    breaking = op_changes(next.schema().name, *needs.first_version, next.plugin_schema(), needs.cuda_kernels).breaking;
  }
  if (breaking.empty() && needs.try_calls) needs.try_calls(next);
  if (breaking.empty()) return;
  fail(ErrorKind::bad_file, "{} stays in use, since {} could break its calls: {}", current.title(),
       next.plugin_schema().version.text(), fmt::join(breaking, "; "));
}

Op successor_of(const Op& current, const Needs& needs, const Catalog& catalog, const SearchPath& path,
                std::vector<Event>& refusals) {
  bool is_overwritten = false;
  for (const Op& next : candidates_to_succeed(current, needs, catalog, path)) {
    // A bad file changes nothing, so the one that took the place of the present version rolls nothing back.
    if (next == current || (is_overwritten && next.plugin_schema().version <= current.plugin_schema().version)) break;
    try {
      require_may_succeed(current, next, needs);
      // What could not follow the newer version may still follow the older one.
      std::vector<Event> known;
      const bool rolls_back = next.plugin_schema().version < current.plugin_schema().version;
      return rolls_back ? successor_of(next, needs, catalog, path, known) : next;
    } catch (const Error& error) {
      refusals.push_back({Event::Kind::rejected, next.plugin_schema().file, error.what()});
      is_overwritten |= next.plugin_schema().file == current.plugin_schema().file;
    }
  }
  return current;
}

}  // namespace opdock

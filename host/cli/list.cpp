#include <fmt/ranges.h>

#include "cli/commands.h"
#include "core/wording.h"
#include "formats/schema_json.h"

namespace opdock::cli {

void list(const HostOptions& options, bool json) {
  const std::vector<PluginFile> files = Host(options).plugin_files();
  if (json) return fmt::print("{}\n", plugin_files_json(files));
  for (const PluginFile& found : files) {
    if (!found.plugin) continue;
    fmt::print("{} {}  ({})  {}\n", found.plugin->name, found.plugin->version.text(),
               fmt::join(devices_of(*found.plugin), ", "), on_one_line(found.file));
    fmt::print("    {}\n", fmt::join(listed_ops(*found.plugin), ", "));
    const PluginFile& first = *std::ranges::find_if(files, [&](const PluginFile& other) {
      return other.plugin && other.plugin->name == found.plugin->name && other.plugin->version == found.plugin->version;
    });
    if (&first != &found) fmt::print("    hidden by {}, which has the same version\n", on_one_line(first.file));
  }
  for (const PluginFile& found : files) {
    if (!found.skipped.empty())
      fmt::print("{}\n", on_one_line(fmt::format("skipped {}: {}", found.file.string(), found.skipped)));
  }
  const std::string no_cuda = why_unavailable(kCuda);
  fmt::print("\nThis machine runs cpu ({}){}.\n", name_of(best_isa()),
             no_cuda.empty() ? " and cuda" : ", but not cuda: " + no_cuda);
}

}  // namespace opdock::cli

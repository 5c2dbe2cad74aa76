#include <fmt/format.h>

#include "cli/commands.h"
#include "core/wording.h"
#include "formats/schema_json.h"

namespace opdock::cli {

void list(const HostOptions& options, bool json) {
  const std::vector<PluginFile> files = Host(options).plugin_files();
  if (json) return fmt::print("{}\n", plugin_files_json(files));
  for (const PluginFile& file : files) {
    if (!file.plugin) continue;
    fmt::print("{} {}  ({})  {}\n", file.plugin->name, file.plugin->version.text(),
               fmt::join(devices_of(*file.plugin), ", "), on_one_line(file.path));
    fmt::print("    {}\n", fmt::join(names_of(file.plugin->ops), ", "));
  }
  for (const PluginFile& file : files) {
    if (!file.skipped.empty())
      fmt::print("{}\n", on_one_line(fmt::format("skipped {}: {}", file.path.string(), file.skipped)));
  }
  const std::string no_cuda = why_unavailable(kCuda);
  fmt::print("\nThis machine runs cpu ({}){}.\n", name_of(best_isa()),
             no_cuda.empty() ? " and cuda" : ", but not cuda: " + no_cuda);
}

}  // namespace opdock::cli

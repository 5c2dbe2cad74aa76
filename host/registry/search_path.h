// The folders and files where plugins are looked for.
#pragma once

#include <opdock/registry.h>

#include <map>
#include <optional>

namespace opdock {

/// A folder of plugins, or one file.
struct Place {
  std::filesystem::path path;
  bool allows_world_writable = false;
  bool is_our_own = false;  ///< What it holds at the start needs no trial.
  /// Higher for a place that was added later to a host at work, so that its plugins take no name from those before.
  int lateness = 0;

  bool operator==(const Place&) const = default;
};

using SearchPath = std::vector<Place>;

/// HostOptions::plugins, then OPDOCK_PLUGIN_PATH, and then opdock's own plugins.
SearchPath host_search_path(const HostOptions& options, const std::filesystem::path& home);
/// Each place once, where it first stands, with all that any mention of it allows.
SearchPath without_repeats(const SearchPath& places);

/// Absolute and without dots or a closing slash, but with its links, which may be swapped later.
std::filesystem::path tidied(const std::filesystem::path& path);

/// Each file of the place, with the reason if it is no candidate. A place that is missing may appear later.
using PlaceFiles = std::map<std::filesystem::path, std::string>;
/// Sets `error` if the place could not be read in full.
PlaceFiles list_files(const std::filesystem::path& place, std::error_code& error);

void require_not_world_writable(const std::filesystem::path& file, const Place& place);

}  // namespace opdock

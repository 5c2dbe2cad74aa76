#include "registry/search_path.h"

#include <cstdlib>
#include <sstream>

#include "core/fail.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

bool has_permission(const fs::path& path, fs::perms permission) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  return !missing && (status.permissions() & permission) != fs::perms::none;
}

}  // namespace

SearchPath host_search_path(const HostOptions& options, const fs::path& home) {
  std::vector<fs::path> paths = options.plugins;
  const char* const from_environment = std::getenv("OPDOCK_PLUGIN_PATH");
  std::istringstream parts(from_environment ? from_environment : "");
  for (std::string part; std::getline(parts, part, ':');) paths.emplace_back(part);

  SearchPath places;
  for (const fs::path& path : paths) {
    if (!path.empty()) places.push_back({tidied(path), options.allow_world_writable_plugins});
  }
  if (!home.empty()) places.push_back({tidied(home / "plugins"), options.allow_world_writable_plugins, true});
  return places;
}

SearchPath without_repeats(const SearchPath& places) {
  SearchPath merged;
  for (const Place& place : places) {
    const auto known = std::ranges::find(merged, place.path, &Place::path);
    Place& same = known == merged.end() ? merged.emplace_back(place) : *known;
    same.allows_world_writable |= place.allows_world_writable;
    same.is_our_own |= place.is_our_own;
    same.lateness = std::min(same.lateness, place.lateness);
  }
  return merged;
}

fs::path tidied(const fs::path& path) {
  fs::path tidy;
  for (const fs::path& part : fs::absolute(path)) {
    std::error_code missing;
    if (part == ".." && tidy.filename() != ".." && !fs::is_symlink(tidy, missing)) {
      tidy = tidy.parent_path();
    } else if (!part.empty() && part != ".") {
      tidy /= part;
    }
  }
  return tidy;
}

PlaceFiles list_files(const fs::path& place, std::error_code& error) {
  const fs::file_status status = fs::status(place, error);
  if (error) return {{place, "it cannot be searched: " + error.message()}};
  if (!fs::is_directory(status)) return {{place, ""}};
  PlaceFiles files;
  for (fs::directory_iterator each(place, error); !error && each != fs::directory_iterator(); each.increment(error)) {
    std::error_code dangling;
    if (each->is_directory(dangling)) continue;
    std::string& reason = files[each->path()];
    if (each->path().extension() != ".so") reason = "its name does not end in .so";
    if (each->path().filename().string().starts_with('.')) reason = "it is hidden";
  }
  if (error) files[place] = "it cannot be searched: " + error.message();
  return files;
}

void require_not_world_writable(const fs::path& file, const Place& place) {
  if (place.allows_world_writable) return;
  std::error_code dangling;
  for (const fs::path& path : {file, file.parent_path(), fs::canonical(file, dangling).parent_path()}) {
    // In a folder such as /tmp, others can add files but not replace one. That matters only if the folder is searched.
    const bool protects_its_files = path != file && path != place.path && has_permission(path, fs::perms::sticky_bit);
    if (!has_permission(path, fs::perms::others_write) || protects_its_files) continue;
    fail("{} is writable by every user; use chmod o-w, or set allow_world_writable_plugins",
         path == file ? "it" : "its folder " + path.string());
  }
}

}  // namespace opdock

#include "registry/home.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

constexpr const char* kHelper = "libexec/opdock-helper";

}  // namespace

// The helper marks the folder as ours: an application's own plugins/ must not be trusted in its place.
fs::path home_in(const fs::path& prefix) {
  for (const fs::path& home : {prefix / "lib/opdock", prefix}) {
    if (std::error_code missing; !prefix.empty() && fs::exists(home / kHelper, missing)) return home;
  }
  return {};
}

fs::path find_home(const HostOptions& options, const fs::path& built_with) {
  if (!options.home.empty()) return options.home;
  std::error_code missing;
  const fs::path home = home_in(fs::read_symlink("/proc/self/exe", missing).parent_path().parent_path());
  return home.empty() ? built_with : home;
}

Helper helper_of(const HostOptions& options, const fs::path& home) {
  return {options.helper.empty() ? fs::absolute(home / kHelper) : options.helper, options.helper_timeout};
}

}  // namespace opdock

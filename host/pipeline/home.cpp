#include "pipeline/home.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

constexpr const char* kHelper = "libexec/opdock-helper";

}  // namespace

fs::path find_home(const HostOptions& options, const fs::path& built_with) {
  if (!options.home.empty()) return options.home;
  std::error_code missing;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", missing).parent_path().parent_path();
  // The helper marks the folder as ours: an application's own plugins/ must not be trusted in its place.
  for (const fs::path& home : {prefix / "lib/opdock", prefix}) {
    if (fs::exists(home / kHelper, missing)) return home;
  }
  return built_with;
}

Helper helper_of(const HostOptions& options, const fs::path& home) {
  return {options.helper.empty() ? fs::absolute(home / kHelper) : options.helper, options.helper_timeout};
}

}  // namespace opdock

// Finds the files that came with opdock.
#pragma once

#include <opdock/host.h>

#include "plugins/trial.h"

namespace opdock {

/// HostOptions::home if set; else beside the running program, in a build or an installation; else `built_with`.
std::filesystem::path find_home(const HostOptions& options, const std::filesystem::path& built_with = {});

Helper helper_of(const HostOptions& options, const std::filesystem::path& home);

}  // namespace opdock

// Finds the files that came with opdock.
#pragma once

#include <opdock/registry.h>

#include "load/trial.h"

namespace opdock {

/// Of the installation or the build in that folder; empty if it is neither.
std::filesystem::path home_in(const std::filesystem::path& prefix);

/// HostOptions::home if set; else beside the running program, in a build or an installation; else `built_with`.
std::filesystem::path find_home(const HostOptions& options, const std::filesystem::path& built_with = {});

Helper helper_of(const HostOptions& options, const std::filesystem::path& home);

}  // namespace opdock

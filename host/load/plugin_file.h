// From a file's private copy to a mapped plugin.
#pragma once

#include "call/plugin.h"
#include "load/private_copy.h"

namespace opdock {

inline constexpr size_t kLargestPlugin = size_t{1} << 30;

/// Refuses a copy that is no plugin, or that could not be reloaded. It runs none of its code.
File checked(PrivateCopy copy);

/// Runs the library's initialisers, and reads its tables. `copy` is the private copy of `file`.
std::shared_ptr<Plugin> map_plugin(File copy, const std::filesystem::path& file);

}  // namespace opdock

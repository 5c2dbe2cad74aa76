// What `list` and `describe` print in words, as the JSON of formats.h has it.
#pragma once

#include <opdock/formats.h>

#include <string>

namespace opdock {

/// "cpu", "cuda", or both.
std::vector<std::string> devices_of(const OpSchema& op);
std::vector<std::string> devices_of(const PluginSchema& plugin);
/// All but the second derivatives, which are reached from their gradient ops.
std::vector<std::string> listed_ops(const PluginSchema& plugin);

}  // namespace opdock

// What `list` and `describe` print in words, as the JSON of formats.h has it.
#pragma once

#include <opdock/formats.h>

#include <string>

namespace opdock {

/// "cpu", "cuda", or both.
std::vector<std::string> devices_of(const OpSchema& op);
std::vector<std::string> devices_of(const PluginSchema& plugin);

}  // namespace opdock

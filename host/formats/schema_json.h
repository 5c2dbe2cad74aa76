// Schemas as JSON, for `list`, `describe` and the server.
#pragma once

#include <opdock/schema.h>

#include <string>

namespace opdock {

/// {"plugins": [...], "skipped": [...]}
std::string plugin_files_json(const std::vector<PluginFile>& files);
std::string op_json(const OpSchema& op, const PluginSchema& plugin);

/// "cpu", "cuda", or both.
std::vector<std::string> devices_of(const OpSchema& op);
std::vector<std::string> devices_of(const PluginSchema& plugin);

}  // namespace opdock

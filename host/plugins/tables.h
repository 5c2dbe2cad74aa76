// Reads a plugin's ABI tables into plain data, and refuses malformed ones.
#pragma once

#include <opdock/plugin.h>
#include <opdock/schema.h>

#include <map>
#include <string>
#include <vector>

namespace opdock {

/// The functions of one op. `kernels` is in the order of OpSchema::kernels.
struct OpCode {
  const opdock_op* table = nullptr;
  decltype(opdock_op::infer) infer = nullptr;
  std::vector<opdock_kernel> kernels;
  std::map<std::string, const void*, std::less<>> extensions;
};

struct PluginTables {
  PluginSchema schema;
  std::vector<OpCode> code;  ///< In the order of schema.ops.
  decltype(opdock_plugin::prepare) prepare = nullptr;
  decltype(opdock_plugin::release) release = nullptr;
};

/// Nothing for a null table.
std::optional<Value> read_value(const opdock_value* table);

PluginTables read_tables(const opdock_plugin* plugin);

/// Refuses ops that do not fit together, such as a gradient op that reads a port which its op lacks.
void require_consistent(const PluginSchema& plugin);

}  // namespace opdock

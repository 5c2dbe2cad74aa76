// Reads a plugin's ABI tables into plain data, and refuses malformed ones.
#pragma once

#include "call/plugin.h"

namespace opdock {

/// Nothing for a null table.
std::optional<Value> read_value(const opdock_value* table);

PluginTables read_tables(const opdock_plugin* plugin);

/// Refuses ops that do not fit together, such as a gradient op that reads a port which its op lacks. It also fills in
/// each op's wiring.
void connect_ops(PluginTables& plugin);

}  // namespace opdock

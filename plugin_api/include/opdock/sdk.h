// The whole SDK, for a plugin in one file: its formulas between OPDOCK_KERNELS_BEGIN and OPDOCK_KERNELS_END, and then
// OPDOCK_PLUGIN. Build it with opdock_add_plugin(NAME KERNELS file).
#pragma once

#include <opdock/sdk/pointwise.h>
#include <opdock/sdk/row.h>

// The file is compiled for each backend, and the schema must come from just one.
#if defined(OPDOCK_BACKEND_BASELINE)
#include <opdock/sdk/entry.h>
#include <opdock/sdk/pointwise_schema.h>
#include <opdock/sdk/row_schema.h>

/// Takes the fields of an opdock::sdk::Plugin.
#define OPDOCK_PLUGIN(...)                                \
  const opdock_plugin* opdock_plugin_entry() {            \
    using namespace opdock::sdk;                          \
    return tables_of([] { return Plugin{__VA_ARGS__}; }); \
  }
#else
#define OPDOCK_PLUGIN(...)
#endif

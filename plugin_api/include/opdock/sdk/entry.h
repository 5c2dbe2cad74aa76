// The body of a plugin's one exported function:
//
//   const opdock_plugin* opdock_plugin_entry() { return opdock::sdk::tables_of(describe); }
#pragma once

#include <opdock/sdk/schema.h>
#include <opdock/sdk/tables.h>

#include <cstdio>

namespace opdock::sdk {

/// A mistake in the description is the author's to see, so it goes to stderr, which the host's helper passes on.
inline const opdock_plugin* tables_of(Plugin (*describe)()) noexcept {
  try {
    static const detail::Tables tables(describe());
    return tables.plugin();
  } catch (const std::exception& mistake) {
    std::fprintf(stderr, "%s\n", mistake.what());
    return nullptr;
  }
}

}  // namespace opdock::sdk

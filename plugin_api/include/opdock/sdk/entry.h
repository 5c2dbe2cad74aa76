// The body of a plugin's one exported function:
//
//   const opdock_plugin* opdock_plugin_entry() { return opdock::sdk::tables_of(describe); }
#pragma once

#include <opdock/sdk/schema.h>
#include <opdock/sdk/tables.h>

#include <cstdio>
#include <utility>

namespace opdock::sdk {
namespace detail {

inline const Tables* made_tables = nullptr;

// These are no statics with destructors, because glibc would keep its record of each one after every swap.
[[gnu::destructor]] static void free_on_unload() {
  delete std::exchange(made_tables, nullptr);
  delete std::exchange(made_kernel_list, nullptr);
}

}  // namespace detail

/// A mistake in the description is the author's to see, so it goes to stderr, which the host's helper passes on.
inline const opdock_plugin* tables_of(Plugin (*describe)()) noexcept {
  try {
    static const detail::Tables* const tables = detail::made_tables = new detail::Tables(describe());
    return tables->plugin();
  } catch (const std::exception& mistake) {
    std::fprintf(stderr, "%s\n", mistake.what());
    return nullptr;
  }
}

}  // namespace opdock::sdk

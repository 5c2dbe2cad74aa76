// Raising errors, and saying where they happened.
#pragma once

#include <fmt/core.h>
#include <opdock/error.h>

#include <string>
#include <system_error>
#include <utility>

namespace opdock {

template <class... Parts>
[[noreturn]] void fail(fmt::format_string<Parts...> format, Parts&&... parts) {
  throw Error(fmt::format(format, std::forward<Parts>(parts)...));
}

/// Runs `body`, and puts `place` before the message of any Error from it.
template <class Body>
decltype(auto) within(std::string_view place, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

inline std::string system_message(int code = errno) { return std::generic_category().message(code); }

}  // namespace opdock

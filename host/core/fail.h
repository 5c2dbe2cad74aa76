// Raising errors, and saying where they happened.
#pragma once

#include <fmt/format.h>
#include <opdock/error.h>
#include <opdock/wording.h>

#include <cerrno>
#include <string>
#include <utility>

namespace opdock {

template <class... Parts>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Parts...> format, Parts&&... parts) {
  throw Error(kind, fmt::format(format, std::forward<Parts>(parts)...));
}

/// A bad call, unless blaming() says otherwise further out.
template <class... Parts>
[[noreturn]] void fail(fmt::format_string<Parts...> format, Parts&&... parts) {
  fail(ErrorKind::bad_call, format, std::forward<Parts>(parts)...);
}

/// For code that cannot know whose input it reads: a bad call or bad data inside `body` becomes a `kind`.
template <class Body>
decltype(auto) blaming(ErrorKind kind, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_call && error.kind() != ErrorKind::bad_data) throw;
    throw Error(kind, error.what());
  }
}

/// As within(), for a body that reads what the file holds.
template <class Body>
decltype(auto) within_file(const std::string& file, Body&& body) {
  return within(file, [&]() -> decltype(auto) { return blaming(ErrorKind::bad_file, std::forward<Body>(body)); });
}

/// Whether the system's error number says that something has run out, which may pass.
bool is_shortage(int code);
/// Says "WHAT: " and the system's own words, with the kind that fits the number.
[[noreturn]] void fail_in_system(std::string_view what, int code = errno);

}  // namespace opdock

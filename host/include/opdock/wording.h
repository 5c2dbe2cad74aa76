// Pieces of messages, so that an adapter's errors read as the host's do.
#pragma once

#include <opdock/error.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opdock {

/// Such as "a, b or c".
std::string listed(const std::vector<std::string>& items, std::string_view last_word = "and");

/// Such as `; did you mean "delta"?`, or else `; the choices are a and b`.
std::string suggestion(std::string_view given, const std::vector<std::string>& known);

/// In double quotes, cut to a readable length, and with control characters escaped.
std::string in_quotes(std::string_view text);

/// Runs `body`, and puts `place` before the message of any Error from it.
template <class Body>
decltype(auto) within(std::string_view place, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    throw Error(error.kind(), std::string(place).append(": ").append(error.what()));
  }
}

}  // namespace opdock

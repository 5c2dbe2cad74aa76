// Failures inside a plugin are exceptions, and become a status at the ABI.
#pragma once

#include <opdock/plugin.h>

#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace opdock::sdk {

/// Throws an error whose message is the parts, text and integers, one after another.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::string message;
  const auto append = [&message]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      message += std::to_string(part);
    } else {
      message += part;
    }
  };
  (append(parts), ...);
  throw std::runtime_error(message);
}

/// A bad element of an input. `rule` indexes Op::rules. A CPU kernel throws it; a CUDA kernel passes it to raise().
struct Fault {
  uint32_t input = 0;
  uint32_t rule = 0;
  int64_t position = 0;
  int64_t value = 0;
  int64_t limit = 0;
};

namespace detail {

template <class Body>
opdock_status guarded(opdock_error* error, const Body& body) noexcept {
  try {
    return body();
  } catch (const std::exception& failure) {
    std::snprintf(error->message, error->capacity, "%s", failure.what());
  } catch (...) {
    std::snprintf(error->message, error->capacity, "it threw something that is no std::exception");
  }
  return OPDOCK_FAILED;
}

}  // namespace detail
}  // namespace opdock::sdk

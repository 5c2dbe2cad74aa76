// What every function of the C API does at its edge: checks pointers, and turns exceptions into statuses.
#pragma once

#include <opdock/host.h>
#include <opdock/opdock.h>

#include <cstring>
#include <span>

#include "core/fail.h"
#include "core/fork.h"

struct opdock_host {
  explicit opdock_host(opdock::HostOptions options) : host(std::move(options), "") {}

  opdock::Host host;
  opdock::ForkSafeMutex replacing_listener;
  std::shared_ptr<void> listening;
};

namespace opdock::c_api {

/// Call it in a catch block.
opdock_status status_of_exception(opdock_error* error) noexcept;

template <class Body>
opdock_status guarded(opdock_error* error, const Body& body) noexcept {
  try {
    body();
    return OPDOCK_OK;
  } catch (...) {
    return status_of_exception(error);
  }
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (!pointer) fail("{} is NULL", name);
  return pointer;
}

template <class T>
std::span<const T> list_of(const T* items, size_t count, std::string_view name) {
  return {count > 0 ? required(items, name) : nullptr, count};
}

/// Every struct still has its first size. When one grows, the rest of a shorter one must count as zero.
template <class Struct>
const Struct& sized(const Struct* given, std::string_view name) {
  if (required(given, name)->struct_size < sizeof(Struct))
    fail("{}->struct_size is {}; set it to the struct's size, which is {}", name, given->struct_size, sizeof(Struct));
  return *given;
}

inline Device device_named(const char* name) { return name ? Device::named(name) : kCpu; }

/// For opdock_json_destroy.
void give_json(const std::string& text, char** json);

}  // namespace opdock::c_api

#include "core/fail.h"

#include <system_error>

namespace opdock {
namespace {

ErrorKind kind_of_system_error(int code) {
  switch (code) {
    case ENOENT:
    case ENOTDIR: return ErrorKind::not_found;
    case ENOMEM: return ErrorKind::out_of_memory;
    case EAGAIN:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENFILE:
    case ENOSPC: return ErrorKind::limit;
    default: return ErrorKind::bad_file;
  }
}

}  // namespace

std::string_view name_of(ErrorKind kind) {
  constexpr std::string_view kNames[] = {"bad_call", "bad_data",      "bad_file",       "not_found",
                                         "limit",    "out_of_memory", "plugin_failure", "device_failure"};
  return kNames[static_cast<int>(kind)];
}

bool is_shortage(int code) {
  const ErrorKind kind = kind_of_system_error(code);
  return kind == ErrorKind::limit || kind == ErrorKind::out_of_memory;
}

void fail_in_system(std::string_view what, int code) {
  fail(kind_of_system_error(code), "{}: {}", what, std::generic_category().message(code));
}

}  // namespace opdock

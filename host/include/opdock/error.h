// The one exception that the host throws.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace opdock {

/// Who can mend a failure. HTTP statuses, C codes and Python classes are tables over it.
enum class ErrorKind {
  bad_call,        ///< A name, dtype, shape or attribute that the op or the pipeline does not take.
  bad_data,        ///< An element that breaks one of the op's rules, such as a label out of range.
  bad_file,        ///< A plugin, pipeline, model or data file that is malformed, or cannot be read or written.
  not_found,       ///< A file, library, op or version that is not there.
  limit,           ///< A stated limit, or one of the system's, such as that on open files.
  out_of_memory,   ///< On the CPU or on a GPU.
  plugin_failure,  ///< A plugin failed on a call that it had accepted, or broke the ABI's rules.
  device_failure,  ///< A GPU is missing, busy or lost, or a plugin cannot prepare for a device.
};

inline constexpr ErrorKind kErrorKinds[] = {
    ErrorKind::bad_call, ErrorKind::bad_data,      ErrorKind::bad_file,       ErrorKind::not_found,
    ErrorKind::limit,    ErrorKind::out_of_memory, ErrorKind::plugin_failure, ErrorKind::device_failure};

/// Such as "bad_call".
std::string_view name_of(ErrorKind kind);

/// Every failure of the host. The message names the file, the place in it, and the cause.
class Error : public std::runtime_error {
 public:
  /// Of the kind bad_call.
  using std::runtime_error::runtime_error;
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_ = ErrorKind::bad_call;
};

}  // namespace opdock

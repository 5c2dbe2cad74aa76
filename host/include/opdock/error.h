#pragma once

#include <stdexcept>

namespace opdock {

/// Every failure of the host. The message names the file, the place in it, and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace opdock

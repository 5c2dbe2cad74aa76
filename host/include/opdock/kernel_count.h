#pragma once

#include <cstdint>
#include <string>

namespace opdock {

/// Something that an op's kernels counted, such as the sequences that took a slower method.
struct KernelCount {
  std::string op;
  std::string name;
  int64_t value;
};

}  // namespace opdock

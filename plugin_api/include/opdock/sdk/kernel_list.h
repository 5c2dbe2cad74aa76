// Gathers a plugin's kernels from its source files as the library loads, so that no file lists them all.
#pragma once

#include <opdock/plugin.h>
#include <opdock/sdk/dtype.h>

#include <array>
#include <vector>

namespace opdock::sdk {

struct KernelEntry {
  const char* op;
  bool of_gradient;  ///< Whether it belongs to the op's gradient op.
  DTypeSet dtypes;
  opdock_device device;
  opdock_isa isa;
  opdock_status (*workspace)(const opdock_call*, uint64_t*);
  opdock_status (*run)(const opdock_call*);
  bool of_second_derivative = false;  ///< With of_gradient, whether it belongs to that op's gradient op instead.

  int order() const { return int{of_gradient} + int{of_second_derivative}; }
};

namespace detail {

struct KernelList {
  std::vector<KernelEntry> entries;
  std::vector<void (*)()> cuda_preloads;
};

inline KernelList* made_kernel_list = nullptr;  // entry.h frees it.

inline KernelList& kernel_list() {
  if (!made_kernel_list) made_kernel_list = new KernelList;
  return *made_kernel_list;
}

}  // namespace detail

/// Define one at namespace scope, from the results of functions such as kernels() and gradient_kernels().
struct Registration {
  template <size_t... N>
  explicit Registration(const std::array<KernelEntry, N>&... groups) {
    std::vector<KernelEntry>& entries = detail::kernel_list().entries;
    (entries.insert(entries.end(), groups.begin(), groups.end()), ...);
  }
};

}  // namespace opdock::sdk

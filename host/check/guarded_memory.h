// Tensors between pages that cannot be touched, so that a kernel which strays is caught in the act.
#pragma once

#include <opdock/tensor.h>

#include <csignal>
#include <list>
#include <string>

namespace opdock::check {

/// For the helper process alone, one at a time. A stray access is reported as a failed check, and ends the process.
class GuardedMemory {
 public:
  enum class Placement { against_the_end, against_the_start, one_element_in };

  /// `situation` starts the report. Memory starts full of `junk`.
  GuardedMemory(Placement placement, unsigned char junk, std::string situation);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  Tensor writable(const TensorType& type, std::string_view name, size_t alignment);
  Tensor read_only_copy(const Tensor& tensor, std::string_view name);
  /// The name of a tensor beside which bytes have changed, within its own pages; or empty.
  std::string overrun() const;

 private:
  struct Region {
    std::string name;
    unsigned char* pages;  // With a guard at each end.
    size_t mapped_bytes;
    unsigned char* data;
    size_t bytes;
  };

  static void on_fault(int signal, siginfo_t* info, void* context);

  Placement placement_;
  unsigned char junk_;
  std::string situation_;
  std::list<Region> regions_;
  struct sigaction outer_ {};
};

}  // namespace opdock::check

// What a kernel is lent for one call.
#pragma once

#include <opdock/ext/cancellation.h>
#include <opdock/plugin.h>
#include <opdock/sdk/error.h>
#include <opdock/sdk/tensor.h>

#include <cstddef>
#include <cstdint>

namespace opdock::sdk {

/// Cuts arrays from a workspace. Without a workspace it only counts, so one function can both size and cut it.
class Arena {
 public:
  explicit Arena(void* base = nullptr) : base_(static_cast<std::byte*>(base)) {}

  /// An array whose length is the product of `counts`.
  template <class T, class... Counts>
  T* take(Counts... counts) {
    uint64_t bytes = sizeof(T);
    const bool overflowed = (__builtin_mul_overflow(bytes, static_cast<uint64_t>(counts), &bytes) || ...);
    if (overflowed || bytes > kLargest - used_) fail("its workspace would be larger than 2^60 bytes");
    T* const array = base_ ? reinterpret_cast<T*>(base_ + used_) : nullptr;
    used_ += round_up(static_cast<int64_t>(bytes), OPDOCK_WORKSPACE_ALIGNMENT);
    return array;
  }
  uint64_t used() const { return used_; }

 private:
  static constexpr uint64_t kLargest = uint64_t{1} << 60;
  std::byte* base_;
  uint64_t used_ = 0;
};

class Call {
 public:
  explicit Call(const opdock_call& raw) : raw_(raw) {}

  Tensor input(int index) const { return Tensor(raw_.inputs[index]); }
  Tensor output(int index) const { return Tensor(raw_.outputs[index]); }
  AttributeValue attribute(int index) const { return AttributeValue(raw_.attributes[index]); }
  int input_count() const { return static_cast<int>(raw_.op->input_count); }
  int output_count() const { return static_cast<int>(raw_.op->output_count); }
  int attribute_count() const { return static_cast<int>(raw_.op->attribute_count); }

  Arena workspace() const { return Arena(raw_.workspace); }
  int thread_count() const { return static_cast<int>(raw_.thread_count); }
  void* stream() const { return raw_.stream; }
  opdock_fault* fault() const { return raw_.fault; }

  /// Whether the host will discard the result, as when a server's client has gone. A long kernel may then skip work.
  bool is_cancelled() const {
    const void* const table = raw_.find_extension ? raw_.find_extension(&raw_, OPDOCK_EXT_CANCELLATION) : nullptr;
    return table && static_cast<const opdock_cancellation*>(table)->is_cancelled(&raw_) != 0;
  }

  /// Runs body(index, worker) for each index below `count`. The body must not throw. For equal bits at every thread
  /// count, cut the work by its size alone, and add partial results in the order of their indices.
  template <class Body>
  void parallel_for(int64_t count, Body body) const {
    if (count == 1) return body(int64_t{0}, 0);
    const opdock_task task = [](void* context, int64_t index, uint32_t worker) noexcept {
      (*static_cast<Body*>(context))(index, static_cast<int>(worker));
    };
    raw_.parallel_for(&raw_, count, task, &body);
  }

 private:
  const opdock_call& raw_;
};

}  // namespace opdock::sdk

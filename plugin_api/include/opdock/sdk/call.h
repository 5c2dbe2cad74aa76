// What a kernel is lent for one call.
#pragma once

#include <opdock/ext/cancellation.h>
#include <opdock/ext/counters.h>
#include <opdock/plugin.h>
#include <opdock/sdk/error.h>
#include <opdock/sdk/key.h>
#include <opdock/sdk/tensor.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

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

  Tensor input(Key key) const { return Tensor(raw_.inputs[key.among_inputs(*raw_.op)]); }
  Tensor output(Key key) const { return Tensor(raw_.outputs[key.among_outputs(*raw_.op)]); }
  AttributeValue attribute(Key key) const { return AttributeValue(raw_.attributes[key.among_attributes(*raw_.op)]); }

  /// For a kernel that serves several ops, such as an op and its gradient op: what this op lacks is absent.
  Tensor input_if_any(const char* name) const {
    return Tensor(if_any(raw_.inputs, Key::find(name, raw_.op->inputs, raw_.op->input_count)));
  }
  Tensor output_if_any(const char* name) const {
    return Tensor(if_any(raw_.outputs, Key::find(name, raw_.op->outputs, raw_.op->output_count)));
  }
  AttributeValue attribute_if_any(const char* name) const {
    return AttributeValue(if_any(raw_.attributes, Key::find(name, raw_.op->attributes, raw_.op->attribute_count)));
  }

  /// For the output P@GRAD of a gradient op, the position of the input P. For any other output, -1.
  int differentiated_input(int output) const {
    const std::string_view name = raw_.op->outputs[output]->name;
    if (!name.ends_with(kGradientSuffix)) return -1;
    const std::string_view subject = name.substr(0, name.size() - std::string_view(kGradientSuffix).size());
    for (int input = 0; input < input_count(); ++input) {
      if (subject == raw_.op->inputs[input]->name) return input;
    }
    return -1;
  }

  /// For a gradient op, the position of the first gradient that arrives.
  int first_upstream() const {
    for (int input = 0; input < input_count(); ++input) {
      if (std::string_view(raw_.op->inputs[input]->name).ends_with(kGradientSuffix)) return input;
    }
    fail(raw_.op->name, " is no gradient op");
  }
  /// For Fault::input.
  uint32_t input_position(Key key) const { return key.among_inputs(*raw_.op); }
  int input_count() const { return static_cast<int>(raw_.op->input_count); }
  int output_count() const { return static_cast<int>(raw_.op->output_count); }
  int attribute_count() const { return static_cast<int>(raw_.op->attribute_count); }

  Arena workspace() const { return Arena(raw_.workspace); }
  int thread_count() const { return static_cast<int>(raw_.thread_count); }
  void* stream() const { return raw_.stream; }
  opdock_fault* fault() const { return raw_.fault; }

  /// Whether the host will discard the result, as when a server's client has gone. A long kernel may then skip work.
  bool is_cancelled() const {
    const void* const table = extension(OPDOCK_EXT_CANCELLATION);
    return table && static_cast<const opdock_cancellation*>(table)->is_cancelled(&raw_) != 0;
  }

  /// A number for `opdock bench` to report, in the memory of the call's device. It is null unless the host is counting.
  /// Ask for it outside parallel_for, and add to it atomically.
  uint64_t* counter(const char* name) const {
    const void* const table = extension(OPDOCK_EXT_COUNTERS);
    return table ? static_cast<const opdock_counters*>(table)->find(&raw_, name) : nullptr;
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
  const void* extension(const char* name) const {
    return raw_.find_extension ? raw_.find_extension(&raw_, name) : nullptr;
  }

  template <class Item>
  static const Item* if_any(const Item* const* list, int position) {
    return position < 0 ? nullptr : list[position];
  }

  const opdock_call& raw_;
};

}  // namespace opdock::sdk

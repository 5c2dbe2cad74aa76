// XLA's side of one call, in opdock's terms. No other file touches XLA's structs.
#pragma once

#include <opdock/bound_call.h>

struct XLA_FFI_CallFrame;
struct XLA_FFI_Error;

namespace opdock::xla {

struct Buffer {
  void* data;
  std::optional<DType> dtype;  ///< Empty for bytes.
  std::span<const int64_t> shape;

  size_t bytes() const;
};

class CallFrame {
 public:
  explicit CallFrame(XLA_FFI_CallFrame* frame) : frame_(frame) {}

  /// XLA first calls a handler only to ask for its version. Returns whether this was that call.
  bool answer_question() const;
  XLA_FFI_Error* failure(const char* message, bool is_callers) const;

  std::string_view attribute(std::string_view name) const;
  size_t operand_count() const;
  size_t result_count() const;
  Buffer operand(size_t index) const;
  Buffer result(size_t index) const;

  void* stream() const;
  /// 0 if XLA has no pool for this call.
  int64_t pool_size() const;
  /// Returns false if the task will never run. It may run at once, on this thread.
  bool schedule(void (*task)(void*), void* context) const;

 private:
  /// Frees the error, if there is one.
  bool succeeded(XLA_FFI_Error* error) const;

  XLA_FFI_CallFrame* frame_;
};

}  // namespace opdock::xla

// A borrowed tensor and the attributes beside it, as shape inference and kernels see them.
#pragma once

#include <opdock/plugin.h>
#include <opdock/sdk/elements.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace opdock::sdk {

/// False for an optional port that is absent; its data is then null.
class Tensor {
 public:
  explicit Tensor(const opdock_tensor* raw) : raw_(raw) {}

  explicit operator bool() const { return raw_ != nullptr; }
  DType dtype() const { return static_cast<DType>(raw_->dtype); }
  int rank() const { return static_cast<int>(raw_->rank); }
  std::span<const int64_t> shape() const { return {raw_->shape, raw_->rank}; }
  /// A negative axis counts from the end.
  int64_t dim(int axis) const { return raw_->shape[axis < 0 ? axis + rank() : axis]; }

  /// The number of elements; OPDOCK_UNKNOWN_DIM if a dimension is unknown.
  int64_t size() const {
    int64_t count = 1;
    for (const int64_t extent : shape()) {
      if (extent == OPDOCK_UNKNOWN_DIM) return OPDOCK_UNKNOWN_DIM;
      count *= extent;
    }
    return count;
  }

  template <class T>
  T* data() const {
    return raw_ ? static_cast<T*>(raw_->data) : nullptr;
  }
  template <class T>
  Floats<T> floats() const {
    return raw_ ? Floats<T>{raw_->data, dtype()} : Floats<T>{};
  }
  Integers integers() const { return raw_ ? Integers{raw_->data, dtype() == DType::int64} : Integers{}; }

 private:
  const opdock_tensor* raw_;
};

/// False for an attribute with neither a value nor a default.
class AttributeValue {
 public:
  explicit AttributeValue(const opdock_value* raw) : raw_(raw) {}

  explicit operator bool() const { return raw_ != nullptr; }
  double real() const { return raw_->real; }
  int64_t integer() const { return raw_->integer; }
  /// The value of a double, an integer or a bool.
  double number() const { return raw_->type == OPDOCK_VALUE_DOUBLE ? real() : static_cast<double>(integer()); }
  bool flag() const { return raw_->integer != 0; }
  std::string_view string() const { return raw_->string; }
  /// For an enum whose values are in the order of the attribute's choices.
  template <class Enum>
  Enum choice() const {
    return static_cast<Enum>(raw_->integer);
  }
  std::span<const double> reals() const { return {raw_->reals, raw_->count}; }
  std::span<const int64_t> integers() const { return {raw_->integers, raw_->count}; }
  std::span<const char* const> strings() const { return {raw_->strings, raw_->count}; }

 private:
  const opdock_value* raw_;
};

}  // namespace opdock::sdk

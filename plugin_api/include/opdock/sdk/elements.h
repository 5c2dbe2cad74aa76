// A tensor's elements, with their dtype known only at run time, so that one kernel serves every mix of them.
#pragma once

#include <opdock/sdk/dtype.h>
#include <opdock/sdk/half.h>

#include <cstdint>

namespace opdock::sdk {

/// Elements that are computed with as T: float64 for double; float32, float16 or bfloat16 for float.
template <class T>
struct Floats {
  void* data = nullptr;
  DType dtype = kDTypeOf<T>;

  OPDOCK_INLINE explicit operator bool() const { return data != nullptr; }
  /// Whether the elements are stored as T, so that native() may be used.
  OPDOCK_INLINE bool is_native() const { return sizeof(T) == sizeof(double) || dtype == DType::float32; }
  OPDOCK_INLINE T* native() const { return static_cast<T*>(data); }
  OPDOCK_INLINE uint16_t* halves() const { return static_cast<uint16_t*>(data); }

  OPDOCK_INLINE T widened(uint16_t half) const {
    return dtype == DType::float16 ? from_float16(half) : from_bfloat16(half);
  }
  OPDOCK_INLINE uint16_t narrowed(T value) const {
    return dtype == DType::float16 ? to_float16(static_cast<float>(value)) : to_bfloat16(static_cast<float>(value));
  }

  OPDOCK_INLINE T operator[](int64_t index) const { return is_native() ? native()[index] : widened(halves()[index]); }
  OPDOCK_INLINE void set(int64_t index, T value) const {
    if (is_native()) {
      native()[index] = value;
    } else {
      halves()[index] = narrowed(value);
    }
  }
};

/// int32 or int64 elements.
struct Integers {
  const void* data = nullptr;
  bool wide = true;

  OPDOCK_INLINE explicit operator bool() const { return data != nullptr; }
  OPDOCK_INLINE int64_t operator[](int64_t index) const {
    return wide ? static_cast<const int64_t*>(data)[index] : static_cast<const int32_t*>(data)[index];
  }
};

}  // namespace opdock::sdk

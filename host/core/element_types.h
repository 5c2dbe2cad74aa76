// From a dtype to its C++ type. It brings in Eigen, for the half-precision types, so few files include it.
#pragma once

#include <opdock/tensor.h>

#include <Eigen/Core>

namespace opdock {

/// Calls visit(T{}). Booleans are bytes, since a file may hold any value in one.
template <class Visit>
void with_element_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::float32: return visit(float{});
    case DType::float64: return visit(double{});
    case DType::float16: return visit(Eigen::half{});
    case DType::bfloat16: return visit(Eigen::bfloat16{});
    case DType::int32: return visit(int32_t{});
    case DType::int64: return visit(int64_t{});
    case DType::boolean: return visit(uint8_t{});
  }
}

template <class T>
auto array_view(T* data, int64_t count) {
  using Array = Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Array, Array>>(data, count);
}

}  // namespace opdock

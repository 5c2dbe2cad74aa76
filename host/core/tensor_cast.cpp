#include <opdock/tensor.h>

#include <cmath>
#include <limits>

#include "core/element_types.h"
#include "core/fail.h"

namespace opdock {
namespace {

template <class To, class From>
To converted(From element, DType dtype, int64_t position) {
  // It holds every int64 and every double exactly.
  using Exact = std::conditional_t<std::is_integral_v<To>, long double, double>;
  Exact value = 0;
  if constexpr (std::is_same_v<From, uint8_t>) {
    value = element != 0 ? 1 : 0;
  } else if constexpr (std::is_arithmetic_v<From>) {
    value = static_cast<Exact>(element);
  } else {
    value = static_cast<float>(element);
  }
  if constexpr (std::is_integral_v<To>) {
    const Exact highest = std::is_same_v<To, uint8_t> ? 1 : std::numeric_limits<To>::max();
    if (!(value >= std::numeric_limits<To>::min() && value <= highest && value == std::trunc(value))) {
      fail("element {} is {}, which {} cannot hold", position, value, name_of(dtype));
    }
  }
  if constexpr (std::is_arithmetic_v<To>) {
    return static_cast<To>(value);
  } else {
    return To(static_cast<float>(value));
  }
}

}  // namespace

Tensor Tensor::as(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  const Tensor source = to(kCpu);
  const Tensor result({dtype, shape()});
  with_element_type(source.dtype(), [&]<class From>(From /*type*/) {
    with_element_type(dtype, [&]<class To>(To /*type*/) {
      for (int64_t at = 0; at < size_; ++at) {
        static_cast<To*>(result.data())[at] = converted<To>(static_cast<const From*>(source.data())[at], dtype, at);
      }
    });
  });
  return result.to(device_);
}

}  // namespace opdock

// What functions.h is made of on a GPU: CUDA's own mathematics.
#pragma once

#include <opdock/sdk/cuda/lanes.h>

#include <cfloat>
#include <cmath>

OPDOCK_SDK_BEGIN
namespace lanes::detail {

template <class T>
OPDOCK_KERNEL_INLINE T power(T base, T exponent) {
  return std::pow(base, exponent);
}
template <class T>
OPDOCK_KERNEL_INLINE T exponential_m1(T x) {
  return std::expm1(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T hyperbolic_tangent(T x) {
  return std::tanh(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T error_function(T x) {
  return std::erf(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T sine(T x) {
  return std::sin(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T cosine(T x) {
  return std::cos(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T log_gamma(T x) {
  return std::lgamma(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T nearest_whole(T x) {
  return std::rint(x);
}
template <class T>
OPDOCK_KERNEL_INLINE bool any_negative(T x) {
  return x < 0;
}
/// power(base, exponent - 1), given `result`, which is power(base, exponent).
template <class T>
OPDOCK_KERNEL_INLINE T power_below(T base, T exponent, T result) {
  constexpr auto kLeastNormal = static_cast<T>(sizeof(T) == sizeof(float) ? FLT_MIN : DBL_MIN);
  const bool divides = std::fabs(result) >= kLeastNormal && std::fabs(result) < kInfinity<T>;
  return divides ? result / base : std::pow(base, exponent - 1);
}

}  // namespace lanes::detail
OPDOCK_SDK_END

// What real.h is made of on a GPU: one number for each thread.
#pragma once

#include <opdock/sdk/kernel.h>

#include <cmath>

OPDOCK_SDK_BEGIN
namespace lanes {

template <class T>
using Raw = T;
template <class T>
using Condition = bool;

template <class T>
OPDOCK_KERNEL_INLINE T all(T value) {
  return value;
}
template <class T>
OPDOCK_KERNEL_INLINE T choose(bool condition, T yes, T no) {
  return condition ? yes : no;
}
OPDOCK_KERNEL_INLINE bool either(bool a, bool b) { return a || b; }
template <class T>
OPDOCK_KERNEL_INLINE T negative(T x) {
  return -x;
}
template <class T>
OPDOCK_KERNEL_INLINE T magnitude(T x) {
  return std::fabs(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T flipped(T x, T by) {
  return by < 0 ? -x : x;
}
template <class T>
OPDOCK_KERNEL_INLINE T root(T x) {
  return std::sqrt(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T exponential(T x) {
  return std::exp(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T exponential_of_negative(T x) {
  return std::exp(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T decay(T x) {
  return std::exp(-std::fabs(x));
}
template <class T>
OPDOCK_KERNEL_INLINE T logarithm(T x) {
  return std::log(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T logarithm_1p(T x) {
  return std::log1p(x);
}
template <class T>
OPDOCK_KERNEL_INLINE T logarithm_1p_of_fraction(T x) {
  return std::log1p(x);
}

}  // namespace lanes
OPDOCK_SDK_END

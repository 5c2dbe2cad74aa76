// More functions of a Real. docs/plugins.md gives each one's error.
#pragma once

#include <opdock/sdk/real.h>

#if defined(OPDOCK_BACKEND_CUDA)
#include <opdock/sdk/cuda/special.h>
#else
#include <opdock/sdk/cpu/special.h>
#endif

OPDOCK_SDK_BEGIN
namespace functions {

/// As C's pow: a negative base needs a whole exponent, and pow(0, 0) is 1.
template <class T>
OPDOCK_KERNEL_INLINE Real<T> pow(Real<T> base, RealOrConstant<T> exponent) {
  return Real<T>::of(lanes::detail::power(base.raw, exponent.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> pow(double base, Real<T> exponent) {
  return pow(Real<T>(base), exponent);
}
/// 1 / (1 + exp(-x)).
template <class T>
OPDOCK_KERNEL_INLINE Real<T> sigmoid(Real<T> x) {
  const Real<T> tail = exp_of_minus_abs(x);
  return select(x > 0, 1, tail) / (1 + tail);
}
/// log(1 + exp(x)).
template <class T>
OPDOCK_KERNEL_INLINE Real<T> softplus(Real<T> x) {
  return max(x, 0) + Real<T>::of(lanes::logarithm_1p_of_fraction(exp_of_minus_abs(x).raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> tanh(Real<T> x) {
  return Real<T>::of(lanes::detail::hyperbolic_tangent(x.raw));
}
/// exp(x) - 1, with all its digits near 0.
template <class T>
OPDOCK_KERNEL_INLINE Real<T> expm1(Real<T> x) {
  return Real<T>::of(lanes::detail::exponential_m1(x.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> erf(Real<T> x) {
  return Real<T>::of(lanes::detail::error_function(x.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> sin(Real<T> x) {
  return Real<T>::of(lanes::detail::sine(x.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> cos(Real<T> x) {
  return Real<T>::of(lanes::detail::cosine(x.raw));
}
/// log|Gamma(x)|.
template <class T>
OPDOCK_KERNEL_INLINE Real<T> lgamma(Real<T> x) {
  return Real<T>::of(lanes::detail::log_gamma(x.raw));
}

}  // namespace functions
OPDOCK_SDK_END

// Seen from the global namespace, these neither hide C's functions nor compete with a plugin's own of the same names.
using namespace OPDOCK_SDK_NAMESPACE::functions;

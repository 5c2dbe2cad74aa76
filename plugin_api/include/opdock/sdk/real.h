// Real<T>: the number that a formula is written with once. It is a SIMD vector on a CPU and a scalar on a GPU.
// Constants convert to it, and never widen it to double. Every function here passes a NaN on.
#pragma once

#if defined(OPDOCK_BACKEND_CUDA)
#include <opdock/sdk/cuda/lanes.h>
#else
#include <opdock/sdk/cpu/lanes.h>
#endif

#include <type_traits>

OPDOCK_SDK_BEGIN

template <class T>
struct Real {
  using Condition = lanes::Condition<T>;
  // GCC 12 keeps a const struct in memory, unless some part of it is mutable. That would cost formulas most of their
  // speed.
  mutable lanes::Raw<T> raw;

  OPDOCK_KERNEL_INLINE Real() : Real(0) {}
  OPDOCK_KERNEL_INLINE Real(double constant) : raw(lanes::all(static_cast<T>(constant))) {}
  OPDOCK_KERNEL_INLINE static Real of(lanes::Raw<T> value) {
    Real real;
    real.raw = value;
    return real;
  }

  OPDOCK_KERNEL_INLINE Real operator-() const { return of(lanes::negative(raw)); }
  OPDOCK_KERNEL_INLINE Real operator+(Real other) const { return of(raw + other.raw); }
  OPDOCK_KERNEL_INLINE Real operator-(Real other) const { return of(raw - other.raw); }
  OPDOCK_KERNEL_INLINE Real operator*(Real other) const { return of(raw * other.raw); }
  OPDOCK_KERNEL_INLINE Real operator/(Real other) const { return of(raw / other.raw); }
  OPDOCK_KERNEL_INLINE Condition operator<(Real other) const { return raw < other.raw; }
  OPDOCK_KERNEL_INLINE Condition operator<=(Real other) const { return raw <= other.raw; }
  OPDOCK_KERNEL_INLINE Condition operator>(Real other) const { return raw > other.raw; }
  OPDOCK_KERNEL_INLINE Condition operator>=(Real other) const { return raw >= other.raw; }
  OPDOCK_KERNEL_INLINE Condition operator==(Real other) const { return raw == other.raw; }
};

/// A Real, or a constant that becomes one.
template <class T>
using RealOrConstant = std::type_identity_t<Real<T>>;

template <class T>
OPDOCK_KERNEL_INLINE Real<T> operator+(double constant, Real<T> x) {
  return Real<T>(constant) + x;
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> operator-(double constant, Real<T> x) {
  return Real<T>(constant) - x;
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> operator*(double constant, Real<T> x) {
  return Real<T>(constant) * x;
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> operator/(double constant, Real<T> x) {
  return Real<T>(constant) / x;
}

/// Both sides are computed, so neither may trap or loop. At least one must be a Real.
template <class Condition, class Yes, class No>
OPDOCK_KERNEL_INLINE auto select(Condition condition, Yes yes, No no) {
  using R = std::conditional_t<std::is_arithmetic_v<Yes>, No, Yes>;
  static_assert(!std::is_arithmetic_v<R>, "to select between two constants, write one of them as R(constant)");
  return R::of(lanes::choose(condition, R(yes).raw, R(no).raw));
}

template <class T>
OPDOCK_KERNEL_INLINE Real<T> max(Real<T> x, RealOrConstant<T> low) {
  return select(x < low, low, x);
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> min(Real<T> x, RealOrConstant<T> high) {
  return select(x > high, high, x);
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> clamp(Real<T> x, RealOrConstant<T> low, RealOrConstant<T> high) {
  return min(max(x, low), high);
}

/// weight * value, where a zero weight cancels an infinite value.
template <class T>
OPDOCK_KERNEL_INLINE Real<T> weighted(Real<T> weight, Real<T> value) {
  return select(weight == 0, 0, weight * value);
}

template <class T>
OPDOCK_KERNEL_INLINE Real<T> abs(Real<T> x) {
  return Real<T>::of(lanes::magnitude(x.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> sqrt(Real<T> x) {
  return Real<T>::of(lanes::root(x.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> exp(Real<T> x) {
  return Real<T>::of(lanes::exponential(x.raw));
}
/// exp(-|x|), which cannot overflow and is cheaper than exp.
template <class T>
OPDOCK_KERNEL_INLINE Real<T> exp_of_minus_abs(Real<T> x) {
  return Real<T>::of(lanes::decay(x.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> log(Real<T> x) {
  return Real<T>::of(lanes::logarithm(x.raw));
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> log1p(Real<T> x) {
  return Real<T>::of(lanes::logarithm_1p(x.raw));
}

template <class R>
struct Logistic {
  R loss;
  R slope;
};

/// The cross entropy of sigmoid(logit) against `target`. Each tail is computed apart, so tiny values keep their digits.
template <class T>
OPDOCK_KERNEL_INLINE Logistic<Real<T>> logistic(Real<T> logit, Real<T> target) {
  const Real<T> tail = exp_of_minus_abs(logit);
  const auto positive = logit > 0;
  const Real<T> against = select(positive, 1 - target, target);  // the weight on the side that the logit denies
  const Real<T> towards = select(positive, target, 1 - target);
  const Real<T> pull = (against - towards * tail) / (1 + tail);
  const Real<T> softening = Real<T>::of(lanes::logarithm_1p_of_fraction(tail.raw));
  return {weighted(against, abs(logit)) + softening, select(positive, pull, -pull)};
}

OPDOCK_SDK_END

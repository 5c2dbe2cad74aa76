// Each function's rule for a Dual. A rule is written with the functions themselves, so it can be differentiated again.
#pragma once

#include <opdock/sdk/dual.h>
#include <opdock/sdk/functions.h>

#include <numbers>

OPDOCK_SDK_BEGIN

/// At a tie, each side gets half of the slope.
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N max(N x, std::type_identity_t<N> low) {
  return select(x < low, low, select(x == low, detail::with_bare((x + low) * 0.5, detail::bare(x)), x));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N min(N x, std::type_identity_t<N> high) {
  return -max(-x, -high);
}
/// At either end, x keeps the whole slope.
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N clamp(N x, std::type_identity_t<N> low, std::type_identity_t<N> high) {
  const N raised = select(x < low, low, x);
  return select(raised > high, high, raised);
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N weighted(N weight, N value) {
  return weight.chained(weighted(weight.value, value.value), value.value, value, weight.value);
}

namespace detail {

/// x times the sign of `by`, where a sign of 0 cancels anything.
template <class N, class T>
OPDOCK_KERNEL_INLINE N times_sign(const N& x, Real<T> by) {
  if constexpr (AnyDual<N>) {
    return x.mapped([by](const auto& part) OPDOCK_INLINE_LAMBDA { return times_sign(part, by); });
  } else {
    return select(abs(by) > 0, N::of(lanes::flipped(x.raw, by.raw)), 0);
  }
}

/// exp(x), given its bare value.
template <class N, class T>
OPDOCK_KERNEL_INLINE N known_exp(const N& x, Real<T> heart) {
  if constexpr (AnyDual<N>) {
    const auto result = known_exp(x.value, heart);
    return x.chained(result, result);
  } else {
    return heart;
  }
}

}  // namespace detail

/// Its slope at 0 is 0.
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N abs(N x) {
  return detail::with_bare(detail::times_sign(x, detail::bare(x)), abs(detail::bare(x)));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N exp(N x) {
  return detail::known_exp(x, exp(detail::bare(x)));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N exp_of_minus_abs(N x) {
  return detail::known_exp(-abs(x), exp_of_minus_abs(detail::bare(x)));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N sqrt(N x) {
  const auto root = sqrt(x.value);
  return x.chained(root, 0.5 / root);
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N log(N x) {
  return x.chained(log(x.value), 1 / x.value);
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N log1p(N x) {
  return x.chained(log1p(x.value), 1 / (1 + x.value));
}

namespace detail {

/// sigmoid(x) * sigmoid(-x), which keeps its digits in both tails.
template <class N>
OPDOCK_KERNEL_INLINE N sigmoid_slope(N x) {
  // Unlike abs, this has a slope at 0, where either side gives the same smooth function.
  const N tail = known_exp(select(x > 0, -x, x), exp_of_minus_abs(bare(x)));
  return tail / ((1 + tail) * (1 + tail));
}

}  // namespace detail

template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE Logistic<N> logistic(N logit, N target) {
  const auto [loss, slope] = logistic(logit.value, target.value);
  return {logit.chained(loss, slope, target, -logit.value),
          logit.chained(slope, detail::sigmoid_slope(logit.value), target, -1)};
}

namespace functions {

template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N pow(N base, std::type_identity_t<N> exponent) {
  using R = typename N::Part;
  const R result = pow(base.value, exponent.value);
  R one_lower;
  if constexpr (detail::AnyDual<R>) {
    one_lower = pow(base.value, exponent.value - 1);
  } else {
    one_lower = R::of(lanes::detail::power_below(base.value.raw, exponent.value.raw, result.raw));
  }
  return base.chained(result, detail::cancelling_product(exponent.value, one_lower), exponent,
                      detail::cancelling_product(result, log(base.value)));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N pow(double base, N exponent) {
  return pow(N(base), exponent);
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N sigmoid(N x) {
  return x.chained(sigmoid(x.value), detail::sigmoid_slope(x.value));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N softplus(N x) {
  return x.chained(softplus(x.value), sigmoid(x.value));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N tanh(N x) {
  return x.chained(tanh(x.value), 4 * detail::sigmoid_slope(2 * x.value));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N expm1(N x) {
  return x.chained(expm1(x.value), exp(x.value));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N erf(N x) {
  return x.chained(erf(x.value), 2 * std::numbers::inv_sqrtpi * exp(-(x.value * x.value)));
}

template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N cos(N x);
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N sin(N x) {
  return x.chained(sin(x.value), cos(x.value));
}
template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N cos(N x) {
  return x.chained(cos(x.value), -sin(x.value));
}

}  // namespace functions

namespace detail {

/// The slope of lgamma. It is reflected to a positive argument, raised by 10, and then given by Stirling's series.
template <class N>
OPDOCK_KERNEL_INLINE N digamma(N x) {
  N at = select(x < 0, 1 - x, x);
  N sum = -1 / at;
  for (int step = 1; step < 10; ++step) sum = sum - 1 / (at + step);
  at = at + 10;
  const N t = 1 / (at * at);
  const N tail = 1.0 / 240 - t * (1.0 / 132 - t * (691.0 / 32760 - t * (1.0 / 12)));
  sum = sum + (log(at) - 0.5 / at - t * (1.0 / 12 - t * (1.0 / 120 - t * (1.0 / 252 - t * tail))));
  if (!lanes::detail::any_negative(bare(x).raw)) return sum;
  const N angle =
      std::numbers::pi * (x - constant<N>(decltype(bare(x))::of(lanes::detail::nearest_whole(bare(x).raw))));
  return select(x < 0, sum - std::numbers::pi * cos(angle) / sin(angle), sum);
}

}  // namespace detail

namespace functions {

template <detail::AnyDual N>
OPDOCK_KERNEL_INLINE N lgamma(N x) {
  return x.chained(lgamma(x.value), detail::digamma(x.value));
}

}  // namespace functions
OPDOCK_SDK_END

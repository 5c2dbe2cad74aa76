// Exponentials and logarithms of vectors that are right at the edges too: zero, infinities, NaN, overflow.
#pragma once

#include <opdock/sdk/cpu/vector.h>

#include <array>
#include <limits>
#include <numbers>

// Highway's mathematics must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

OPDOCK_KERNELS_BEGIN

template <class T>
struct ExpConstants;

template <>
struct ExpConstants<float> {
  static constexpr float kLowest = -87.3F;  // exp of less is subnormal
  static constexpr float kHighest = 88.7228317F;
  static constexpr float kLn2High = 0x1.62e4p-1F;  // few bits, so that its multiples are exact
  static constexpr float kLn2Low = 0x1.7f7d1cp-20F;
  // Of (exp(r) - 1 - r) / r^2, highest power first: a least-squares fit at Chebyshev nodes on |r| <= ln(2) / 2.
  static constexpr std::array<float, 5> kTerms = {0.00137514074F, 0.00836891588F, 0.0416695327F, 0.166665182F,
                                                  0.499999881F};
};

template <>
struct ExpConstants<double> {
  static constexpr double kLowest = -708.3;
  static constexpr double kHighest = 709.782712893384;
  static constexpr double kLn2High = 0x1.62e42feep-1;
  static constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  // Taylor's, which reach double precision at the thirteenth power.
  static constexpr std::array<double, 12> kTerms = {1 / 6227020800.0, 1 / 479001600.0, 1 / 39916800.0, 1 / 3628800.0,
                                                    1 / 362880.0,     1 / 40320.0,     1 / 5040.0,     1 / 720.0,
                                                    1 / 120.0,        1 / 24.0,        1 / 6.0,        1 / 2.0};
};

/// exp(x) for x up to 88 (709 in double), within one unit in the last place. Results below the normal range are 0.
template <class V>
HWY_INLINE V bounded_exp(V x) {
  using T = hn::TFromV<V>;
  using Constants = ExpConstants<T>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  // Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
  constexpr T kRounder = T{3} * T(uint64_t{1} << (kFractionBits - 1)) + T(std::numeric_limits<T>::max_exponent - 1);

  const V shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<T>), splat(kRounder));
  const V power = shifted - splat(kRounder);
  const V rest = hn::NegMulAdd(power, splat(Constants::kLn2Low), hn::NegMulAdd(power, splat(Constants::kLn2High), x));
  V series = splat(Constants::kTerms[0]);
  HWY_UNROLL(16)
  for (size_t term = 1; term < Constants::kTerms.size(); ++term) {
    series = hn::MulAdd(series, rest, splat(Constants::kTerms[term]));
  }
  series = hn::MulAdd(hn::MulAdd(series, rest, splat(T{1})), rest, splat(T{1}));
  const auto bits = hn::BitCast(kTag<hwy::MakeUnsigned<T>>, shifted);
  const V scale = hn::BitCast(kTag<T>, hn::ShiftLeft<kFractionBits>(bits));
  return hn::IfThenZeroElse(x < splat(Constants::kLowest), series * scale);
}

template <class V>
HWY_INLINE V full_exp(V x) {
  using T = hn::TFromV<V>;
  // The last binade's power of two is not representable, so it is reached from the one below.
  const auto high = x > splat(ExpConstants<T>::kHighest - 1);
  const V result = bounded_exp(x - hn::IfThenElseZero(high, splat(T{1})));
  const V restored = hn::IfThenElse(high, result * splat(std::numbers::e_v<T>), result);
  return hn::IfThenElse(x > splat(ExpConstants<T>::kHighest), splat(kInfinity<T>), restored);
}

/// Takes `result` where `x` is positive and finite, and otherwise what a logarithm gives there.
template <class V>
HWY_INLINE V with_log_edges(V x, V result) {
  using T = hn::TFromV<V>;
  const V zero = hn::Zero(kTag<T>);
  const auto ordinary = hn::And(x > zero, x < splat(kInfinity<T>));
  if (HWY_LIKELY(hn::AllTrue(kTag<T>, ordinary))) return result;
  const V edge = hn::IfThenElse(x == zero, splat(-kInfinity<T>), hn::IfThenElse(x > zero, x, splat(kNaN<T>)));
  return hn::IfThenElse(ordinary, result, edge);
}

template <class V>
HWY_INLINE V full_log(V x) {
  return with_log_edges(x, hn::Log(hn::DFromV<V>(), x));
}

template <class V>
HWY_INLINE V full_log1p(V x) {
  return with_log_edges(x + splat(hn::TFromV<V>{1}), hn::Log1p(hn::DFromV<V>(), x));
}

OPDOCK_KERNELS_END

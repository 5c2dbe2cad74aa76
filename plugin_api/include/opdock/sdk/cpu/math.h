// Exponentials and logarithms of vectors that are right at the edges too: zero, infinities, NaN, overflow.
#pragma once

#include <opdock/sdk/cpu/vector.h>

#include <array>
#include <limits>
#include <numbers>

// Highway's mathematics must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

OPDOCK_SDK_BEGIN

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

/// The highest power comes first. Odd and even powers are summed apart, which halves the latency.
template <class T, size_t kCount>
HWY_INLINE Vec<T> polynomial(const std::array<T, kCount>& terms, Vec<T> x) {
  const Vec<T> square = x * x;
  Vec<T> sums[] = {splat(terms[0]), splat(terms[1])};
  HWY_UNROLL(16)
  for (size_t term = 2; term < kCount; ++term) sums[term % 2] = hn::MulAdd(sums[term % 2], square, splat(terms[term]));
  return hn::MulAdd(sums[kCount % 2], x, sums[1 - kCount % 2]);
}

namespace lanes::detail {

/// Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
template <class T>
inline constexpr T kRounder = T{3} * T(uint64_t{1} << (std::numeric_limits<T>::digits - 2)) +
                              T(std::numeric_limits<T>::max_exponent - 1);

template <class V>
HWY_INLINE V two_to_rounded(V plus_rounder) {
  using T = hn::TFromV<V>;
  const auto bits = hn::BitCast(kTag<hwy::MakeUnsigned<T>>, plus_rounder);
  return hn::BitCast(kTag<T>, hn::ShiftLeft<std::numeric_limits<T>::digits - 1>(bits));
}

/// For a whole number whose power of two is normal.
template <class V>
HWY_INLINE V two_to(V whole) {
  return two_to_rounded(whole + splat(kRounder<hn::TFromV<V>>));
}

/// exp(x) is (1 + beyond_one) * scale.
template <class V>
struct ExpParts {
  V beyond_one;
  V scale;
};

template <class V>
HWY_INLINE ExpParts<V> exp_parts(V x) {
  using T = hn::TFromV<V>;
  using Constants = ExpConstants<T>;
  const V shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<T>), splat(kRounder<T>));
  const V power = shifted - splat(kRounder<T>);
  const V rest = hn::NegMulAdd(power, splat(Constants::kLn2Low), hn::NegMulAdd(power, splat(Constants::kLn2High), x));
  return {hn::MulAdd(polynomial(Constants::kTerms, rest), rest * rest, rest), two_to_rounded(shifted)};
}

}  // namespace lanes::detail

/// exp(x) for x up to 88 (709 in double), within one unit in the last place. Results below the normal range are 0.
template <class V>
HWY_INLINE V bounded_exp(V x) {
  using T = hn::TFromV<V>;
  const auto [beyond_one, scale] = lanes::detail::exp_parts(x);
  return hn::IfThenZeroElse(x < splat(ExpConstants<T>::kLowest), (beyond_one + splat(T{1})) * scale);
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

/// log(whole), for floats from the least normal one to 2^126, within 1.5 units in the last place. With kPlusOne,
/// `whole` is 1 + x, rounded, and the digits that it lost are taken from x.
template <bool kPlusOne>
HWY_INLINE Vec<float> ordinary_log(Vec<float> x, Vec<float> whole) {
  // Of (log(1 + f) - f) / f^2, highest power first: a minimax fit for 1 + f from sqrt(1/2) to sqrt(2).
  constexpr std::array<float, 8> kTerms = {0.0873483643F, -0.143075183F, 0.149179742F, -0.165705085F,
                                           0.199620724F,  -0.250017554F, 0.333339512F, -0.499999911F};
  const Vec<float> one = splat(1.0F);
  const Vec<int32_t> power = hn::ShiftRight<23>(hn::BitCast(kTag<int32_t>, whole) -
                                                hn::BitCast(kTag<int32_t>, splat(std::numbers::sqrt2_v<float> / 2)));
  const Vec<float> scale = hn::BitCast(kTag<float>, hn::BitCast(kTag<int32_t>, one) - hn::ShiftLeft<23>(power));
  const Vec<float> f = kPlusOne ? hn::MulAdd(x, scale, scale - one) : hn::MulSub(x, scale, one);
  return hn::MulAdd(hn::ConvertTo(kTag<float>, power), splat(std::numbers::ln2_v<float>),
                    hn::MulAdd(polynomial(kTerms, f), f * f, f));
}

/// log(x), or log(1 + x).
template <bool kPlusOne, class V>
HWY_INLINE V full_log(V x) {
  using T = hn::TFromV<V>;
  const V whole = kPlusOne ? x + splat(T{1}) : x;
  const auto general = [&] { return with_log_edges(whole, kPlusOne ? hn::Log1p(kTag<T>, x) : hn::Log(kTag<T>, x)); };
  if constexpr (std::is_same_v<T, float>) {
    // Highway's takes twice as long, for its division and its care of subnormal numbers.
    const auto ordinary = hn::And(whole >= splat(std::numeric_limits<T>::min()), whole < splat(0x1p126F));
    const V quick = ordinary_log<kPlusOne>(x, whole);
    return HWY_LIKELY(hn::AllTrue(kTag<T>, ordinary)) ? quick : hn::IfThenElse(ordinary, quick, general());
  } else {
    return general();
  }
}

/// log(1 + x) for x from 0 to 1, or NaN.
template <class V>
HWY_INLINE V fraction_log1p(V x) {
  if constexpr (std::is_same_v<hn::TFromV<V>, float>) {
    // Of (log(1 + x) - x) / x^2, highest power first: a minimax fit.
    constexpr std::array<float, 8> kTerms = {0.0053648185F, -0.0300657693F, 0.0792044997F, -0.137537986F,
                                             0.191536531F,  -0.248571634F,  0.33321324F,   -0.499996483F};
    return hn::MulAdd(polynomial(kTerms, x), x * x, x);
  } else {
    return full_log<true>(x);
  }
}

OPDOCK_SDK_END

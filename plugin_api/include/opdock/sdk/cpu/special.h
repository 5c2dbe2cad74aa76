// What functions.h is made of on a CPU. Lanes that are rare, such as the sine of a million, go to the C library.
#pragma once

#include <opdock/sdk/cpu/lanes.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

OPDOCK_SDK_BEGIN
namespace lanes::detail {

// Chebyshev fits, highest power first.
template <class T>
struct Fits;

template <>
struct Fits<float> {
  /// erf(x) / x - 1, in x^2 up to 1.
  static constexpr std::array<float, 7> kNearErf = {7.87587506e-05F, -0.000801686429F, 0.00518908742F, -0.026854212F,
                                                    0.112835947F,    -0.376126267F,    0.128379166F};
  /// erfc(x) * exp(x^2), in (x - 2) / (x + 2), from x = 1 to where erf rounds to 1.
  static constexpr std::array<float, 7> kFarErf = {-0.000837975439F, 0.00681114013F, 0.00373237176F, -0.0789683061F,
                                                   0.241658202F,     -0.42718599F,   0.255395676F};
  static constexpr float kErfIsOne = 4;
  /// lgamma(2 + t) / t, for |t| up to 1/2.
  static constexpr std::array<float, 9> kLogGamma = {-0.000250562021F, 0.00057025125F,  -0.00118748481F,
                                                     0.00287886868F,   -0.00738592088F, 0.0205816254F,
                                                     -0.0673522941F,   0.322467018F,    0.422784335F};
};

template <>
struct Fits<double> {
  static constexpr std::array<double, 12> kNearErf = {
      -7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07, 1.6447424703317362e-06,
      -1.492473690741966e-05, 0.00012055294904839707, -0.0008548325975389692,  0.0052239776071164225,
      -0.02686617064323777,   0.11283791670945006,    -0.37612638903183543,    0.12837916709551256};
  static constexpr std::array<double, 16> kFarErf = {
      -2.22812957637235e-07,   4.146302183268488e-06,  1.859427387429402e-06,  -1.4166339069117108e-05,
      -2.7640727821912852e-05, 2.7560352756678313e-05, 0.00017436477257256738, 4.355265359817883e-05,
      -0.0009819771114740715,  -0.0008471431229415333, 0.006997461739200575,   0.0037328924016564484,
      -0.07897858101571269,    0.24165819424248763,    -0.4271858474139585,    0.2553956763105057};
  static constexpr double kErfIsOne = 6;
  static constexpr std::array<double, 18> kLogGamma = {
      2.7475390051909663e-07, -5.811277768921246e-07,  9.242852225162277e-07, -1.9743106888421067e-06,
      4.3828545383846665e-06, -9.45628851510172e-06,   2.050601970174762e-05, -4.4923727564247656e-05,
      9.945761692157133e-05,  -0.00022315497746292723, 0.0005096695196526673, -0.0011927539009983087,
      0.002890510330865901,   -0.007385551028935545,   0.02058080842778338,   -0.06735230105319563,
      0.3224670334241132,     0.42278433509846713};
};

// It is const, so that the compiler can drop a call whose result no output needs.
template <double (*kExact)(double, double), class V>
[[gnu::noinline, gnu::const]] V lane_by_lane(V x, V y) noexcept {
  using T = hn::TFromV<V>;
  HWY_ALIGN T first[kLanes<T>];
  HWY_ALIGN T second[kLanes<T>];
  store(x, first);
  store(y, second);
  for (int lane = 0; lane < kLanes<T>; ++lane) first[lane] = static_cast<T>(kExact(first[lane], second[lane]));
  return load(first);
}

template <double (*kExact)(double, double), class M, class V>
HWY_INLINE V unless_rare(M usual, V result, V x, V y) {
  if (HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), usual))) return result;
  return hn::IfThenElse(usual, result, lane_by_lane<kExact>(x, y));
}

inline double c_power(double base, double exponent) { return std::pow(base, exponent); }
inline double c_sine(double x, double /*unused*/) { return std::sin(x); }
inline double c_cosine(double x, double /*unused*/) { return std::cos(x); }
inline double c_log_gamma(double x, double /*unused*/) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

template <class V>
HWY_INLINE V nearest_whole(V x) {
  return hn::Round(x);
}
template <class V>
HWY_INLINE bool any_negative(V x) {
  return !hn::AllFalse(hn::DFromV<V>(), x < hn::Zero(hn::DFromV<V>()));
}
template <class V>
HWY_INLINE auto is_normal(V x) {
  using T = hn::TFromV<V>;
  return hn::And(hn::Abs(x) >= splat(std::numeric_limits<T>::min()), hn::Abs(x) < splat(kInfinity<T>));
}

/// With base = fraction * 2^binade, the large part of the result's logarithm is exponent * binade. That product is
/// made exactly, so the error grows with the exponent alone.
template <class V>
HWY_INLINE V power(V base, V exponent) {
  using T = hn::TFromV<V>;
  using Bits = hwy::MakeSigned<T>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  constexpr T kReach = std::numeric_limits<T>::max_exponent - 2;
  const V zero = splat(T{0});
  const V one = splat(T{1});

  const auto bits = hn::BitCast(kTag<Bits>, hn::Abs(base));
  const auto binade_bits =
      hn::ShiftRight<kFractionBits>(bits - hn::BitCast(kTag<Bits>, splat(std::numbers::sqrt2_v<T> / 2)));
  const V fraction = hn::BitCast(kTag<T>, bits - hn::ShiftLeft<kFractionBits>(binade_bits));
  const V binade = hn::ConvertTo(kTag<T>, binade_bits);
  const V head = hn::And(exponent, hn::BitCast(kTag<T>, splat(Bits{-4096})));
  const V whole = hn::Round(head * binade);
  const V rest = hn::MulAdd(exponent - head, binade, head * binade - whole);
  const V scaled = bounded_exp(hn::MulAdd(rest, splat(std::numbers::ln2_v<T>), exponent * full_log<false>(fraction)));
  // In two steps, since the power of two may lie outside the range that the result is in.
  const V first = hn::Min(hn::Max(whole, splat(-kReach)), splat(kReach));
  const V second = hn::Min(hn::Max(whole - first, splat(-kReach)), splat(kReach));
  V result = scaled * two_to(second) * two_to(first);

  const V of_zero = hn::IfThenElse(exponent == zero, one, hn::IfThenElseZero(exponent < zero, splat(kInfinity<T>)));
  result = hn::IfThenElse(base == zero, of_zero, result);
  const V halved = exponent * splat(T{0.5});
  const auto is_whole = hn::Round(exponent) == exponent;
  const V of_whole = hn::IfThenElse(hn::Round(halved) == halved, result, hn::CopySign(result, base));
  result = hn::IfThenElse(is_whole, of_whole, hn::IfThenElse(base < zero, splat(kNaN<T>), result));
  const auto usual = hn::And(hn::Or(is_normal(base), base == zero), hn::Abs(exponent) <= splat(T{64}));
  return unless_rare<c_power>(usual, result, base, exponent);
}

template <class V>
[[gnu::noinline, gnu::const]] V power_apart(V base, V exponent) noexcept {
  return power(base, exponent);
}

/// power(base, exponent - 1), given `result`, which is power(base, exponent).
template <class V>
HWY_INLINE V power_below(V base, V exponent, V result) {
  const hn::DFromV<V> tag;
  const auto divides = is_normal(result);
  if (HWY_LIKELY(hn::AllTrue(tag, divides))) return result / base;
  return hn::IfThenElse(divides, result / base, power_apart(base, exponent - hn::Set(tag, 1)));
}

template <class V>
HWY_INLINE V exponential_m1(V x) {
  using T = hn::TFromV<V>;
  // Beyond this, either the 1 or the exponential is lost in rounding.
  const V far = splat(T{40});
  const auto [beyond_one, scale] = exp_parts(x);
  const V result = hn::MulAdd(beyond_one, scale, scale - splat(T{1}));
  if (HWY_LIKELY(hn::AllTrue(kTag<T>, hn::Abs(x) < far))) return result;
  return hn::IfThenElse(hn::Abs(x) < far, result, full_exp(x) - splat(T{1}));
}

template <class V>
HWY_INLINE V hyperbolic_tangent(V x) {
  using T = hn::TFromV<V>;
  const V is_one = splat(T{19.5});
  const V size = hn::IfThenElse(hn::Abs(x) > is_one, is_one, hn::Abs(x));
  const V grown = exponential_m1(size + size);
  return hn::CopySign(grown / (grown + splat(T{2})), x);
}

template <class V>
HWY_INLINE V error_function(V x) {
  using T = hn::TFromV<V>;
  const V one = splat(T{1});
  const V size = hn::IfThenElse(hn::Abs(x) > splat(Fits<T>::kErfIsOne), splat(Fits<T>::kErfIsOne), hn::Abs(x));
  const V near = hn::MulAdd(polynomial(Fits<T>::kNearErf, size * size), size, size);
  const V scaled_tail = polynomial(Fits<T>::kFarErf, (size - splat(T{2})) / (size + splat(T{2})));
  const V far = hn::NegMulAdd(scaled_tail, bounded_exp(hn::Neg(size * size)), one);
  return hn::CopySign(hn::IfThenElse(size < one, near, far), x);
}

/// Highway reduces angles up to 39,000, but loses digits near the zeros long before.
inline constexpr float kLargestUsualAngle = 100;

template <class V>
HWY_INLINE V sine(V x) {
  using T = hn::TFromV<V>;
  return unless_rare<c_sine>(hn::Abs(x) < splat(T{kLargestUsualAngle}), hn::Sin(kTag<T>, x), x, x);
}
template <class V>
HWY_INLINE V cosine(V x) {
  using T = hn::TFromV<V>;
  return unless_rare<c_cosine>(hn::Abs(x) < splat(T{kLargestUsualAngle}), hn::Cos(kTag<T>, x), x, x);
}

/// A small argument steps to within 1/2 of 2, by Gamma(x + 1) = x * Gamma(x). A large one takes Stirling's series.
template <class V>
HWY_INLINE V log_gamma(V x) {
  using T = hn::TFromV<V>;
  constexpr int kLarge = 10;
  constexpr std::array<T, 7> kStirling = {T(1.0 / 156),  T(-691.0 / 360360), T(1.0 / 1188), T(-1.0 / 1680),
                                          T(1.0 / 1260), T(-1.0 / 360),      T(1.0 / 12)};
  const V one = splat(T{1});
  const V whole = hn::Round(x);
  V steps = hn::IfThenElse(whole < one, hn::MulAdd(x, x, x), hn::IfThenElse(whole == one, x, one));
  HWY_UNROLL(8)
  for (int down = 1; down <= kLarge - 2; ++down)
    steps = hn::IfThenElse(whole >= splat(T(down + 2)), steps * (x - splat(T(down))), steps);

  const auto large = x > splat(T{kLarge});
  const V logarithm = full_log<false>(hn::IfThenElse(large, x, steps));
  const V small = hn::MulAdd(polynomial(Fits<T>::kLogGamma, x - whole), x - whole,
                             hn::IfThenElse(whole > one, logarithm, hn::Neg(logarithm)));
  const V inverse = one / x;
  const V series = hn::MulAdd(polynomial(kStirling, inverse * inverse), inverse, splat(T(0.4189385332046727)));
  const V result = hn::IfThenElse(large, hn::MulAdd(x - splat(T{0.5}), logarithm - one, series), small);
  return unless_rare<c_log_gamma>(hn::And(is_normal(x), x > splat(T{0})), result, x, x);
}

}  // namespace lanes::detail
OPDOCK_SDK_END

// The arithmetic of one step of the scaled method, on vectors that hold either tags or sequences.
#pragma once

#include <opdock/sdk/cpu/math.h>

#include "scaling.h"

OPDOCK_KERNELS_BEGIN

/// Of (2^r - 1) / r on |r| <= 1/2, highest power first.
template <class T>
constexpr auto exp2_terms() {
  if constexpr (sizeof(T) == sizeof(float)) {
    // A minimax fit, which leaves 2^r within one unit in the last place.
    return std::array{0.00132647273F, 0.00967151299F, 0.0555073358F, 0.240222424F, 0.693147004F};
  } else {
    std::array<T, 13> taylor{};
    T term = 1;
    for (size_t power = 1; power <= taylor.size(); ++power)
      taylor[taylor.size() - power] = term *= std::numbers::ln2 / static_cast<T>(power);
    return taylor;
  }
}

/// A rounder is so large that adding a number to it rounds that to a whole one. The sum's lowest bits are then the
/// biased exponent of 2^(that number + `exponent`), which a shift of the bits makes into the power itself.
template <class T>
T rounder_for(T exponent) {
  return lanes::detail::kRounder<T> + exponent;
}

/// exp(x) * 2^exponent, where neither x nor the exponent is above 0. Results below the normal range are 0.
template <class T>
HWY_INLINE Vec<T> scaled_exp(Vec<T> x, Vec<T> rounder) {
  static constexpr auto kTerms = exp2_terms<T>();
  const Vec<T> log2e = splat(std::numbers::log2e_v<T>);
  const Vec<T> rounded = hn::MulAdd(x, log2e, rounder);
  const Vec<T> rest = hn::MulSub(x, log2e, rounded - rounder);
  Vec<T> sum = splat(kTerms[0]);
  HWY_UNROLL(16)
  for (size_t term = 1; term < kTerms.size(); ++term) sum = hn::MulAdd(sum, rest, splat(kTerms[term]));
  const Vec<T> result = hn::MulAdd(sum, rest, splat(T{1})) * lanes::detail::two_to_rounded(rounded);
  return hn::IfThenZeroElse(rounded < splat(rounder_for<T>(std::numeric_limits<T>::min_exponent)), result);
}

template <class T>
struct Rescaling {
  Vec<T> factor;    ///< The power of two that brings a sum to [1, 2). It is exact, and needs no division.
  Vec<T> exponent;  ///< Minus its logarithm to base 2.
};

template <class T>
HWY_INLINE Rescaling<T> rescaling_for(Vec<T> sum) {
  using Bits = hwy::MakeUnsigned<T>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  constexpr Bits kBias = std::numeric_limits<T>::max_exponent - 1;
  constexpr T kWholeNumbers = static_cast<T>(Bits{1} << kFractionBits);  // From here on, a step of the last bit is 1.
  const Vec<Bits> power = hn::BitCast(kTag<Bits>, sum & splat(kInfinity<T>));
  const Vec<T> as_number = hn::BitCast(kTag<T>, hn::ShiftRight<kFractionBits>(power)) | splat(kWholeNumbers);
  return {hn::BitCast(kTag<T>, splat(Bits{2 * kBias} << kFractionBits) - power),
          as_number - splat(kWholeNumbers + T{kBias})};
}

/// From what arrives at its tags. `least` keeps the lowest that did.
template <class T>
HWY_INLINE Vec<T> next_alpha(Vec<T> arriving, Vec<T> exps, Vec<T>& least) {
  least = hn::Min(least, arriving);
  return hn::Max(arriving, splat(Guard<T>::kFloor)) * exps;
}

/// The marginal where the state was raised to the floor, and otherwise 0.
template <class T>
HWY_INLINE Vec<T> if_raised(Vec<T> alpha, Vec<T> exps, Vec<T> marginal) {
  return hn::IfThenElseZero(alpha <= exps * splat(Guard<T>::kFloor), marginal);
}

/// 1 / total for a total near 1, as the sum of a sound step's marginals is. For any lower total, it stays finite.
template <class T>
HWY_INLINE Vec<T> drift_correction(Vec<T> total) {
  return splat(T{2}) - total;
}

OPDOCK_KERNELS_END

// The limits of the extended-range method, which README.md describes. Every device keeps to them.
//
// A number is mantissa * 2^exponent. The exponent is a whole number held in a T, where sums of them are exact.
#pragma once

#include <opdock/sdk/kernel.h>

OPDOCK_KERNELS_BEGIN

template <class T>
struct ExtendedRange {
  /// A lower exponent is raised to this, and so is that of a score of -inf.
  static constexpr T kLeastExponent = -0x1p20;
  static constexpr T kLeastScore = kLeastExponent * 0.69314718055994531;

  // Each step subtracts its largest exponent, which is its shift. With the next two limits, a step lifts a state's
  // exponent by at most 2^15 for the move, 2^15 for the emission, 2^16 for the shift, and a few more for the sum.
  // The moat is the exponents from 2^18 to 2^19 above the least. It is wider than that, so a raised state cannot cross
  // it without landing in it. So if no state ever lies in the moat, no raised state has mattered.
  static constexpr T kMostScore = 22'000;  ///< Its exponent is below 2^15.
  static constexpr T kLeastShift = -0x1p16;
  static constexpr T kMoatCentre = kLeastExponent + 3 * 0x1p17;
  static constexpr T kMoatReach = 0x1p17;

  /// ln 2 in three parts. The first two have so few bits that their products with an exponent are exact.
  static constexpr T kLn2High = 0x1.6p-1;
  static constexpr T kLn2Middle = 0x1.7p-8;
  static constexpr T kLn2Low = 3.1946184945309417e-5;

  /// Marginals below this lead nowhere. All of them together come to less than T's rounding.
  OPDOCK_KERNEL_INLINE static T negligible_marginal(int64_t steps, int tags) {
    return (sizeof(T) == sizeof(float) ? T{0x1p-22} : T{0x1p-50}) / static_cast<T>(steps * tags);
  }
};

OPDOCK_KERNELS_END

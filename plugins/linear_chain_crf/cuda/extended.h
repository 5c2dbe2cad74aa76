// The numbers of extended_range.h, one for each thread.
#pragma once

#include "cuda/loads.h"
#include "extended_range.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct Rescaling {
  T factor;  ///< The power of two that brings a sum to [1, 2).
  int exponent;

  OPDOCK_KERNEL_INLINE explicit Rescaling(T sum)
      : exponent(static_cast<int>(same_bits<BitsOf<T>>(sum) >> kFractionBits) - kBias) {
    factor = power_of_two(-exponent);
  }

  /// It is 0 at the first exponent below the normal range.
  OPDOCK_KERNEL_INLINE static T power_of_two(int exponent) {
    return same_bits<T>(static_cast<BitsOf<T>>(kBias + exponent) << kFractionBits);
  }

  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
};

template <class T>
struct alignas(2 * sizeof(T)) Extended {
  T mantissa;
  T exponent;

  /// A NaN, or a score above the limit, gives junk.
  OPDOCK_KERNEL_INLINE static Extended exp_of(T score) {
    using Range = ExtendedRange<T>;
    score = std::fmin(std::fmax(score, Range::kLeastScore), Range::kMostScore);
    const T exponent = std::rint(score * static_cast<T>(std::numbers::log2e));
    return {std::exp(score - exponent * Range::kLn2High - exponent * Range::kLn2Middle - exponent * Range::kLn2Low),
            exponent};
  }

  OPDOCK_KERNEL_INLINE Extended operator*(Extended other) const {
    return {mantissa * other.mantissa, exponent + other.exponent};
  }
  /// Its value over 2^base. What is too small for T is 0.
  OPDOCK_KERNEL_INLINE T over_two_to(T base) const {
    const T below = std::fmax(exponent - base, T{-Rescaling<T>::kBias});
    return mantissa * Rescaling<T>::power_of_two(static_cast<int>(below));
  }
};

OPDOCK_KERNELS_END

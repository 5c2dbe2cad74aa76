// What a scaled pass takes and gives, whichever way it arranges its lanes.
#pragma once

#include <opdock/sdk/cpu/vector.h>

#include <limits>

OPDOCK_KERNELS_BEGIN

/// One sequence, with its steps' rows one after another.
template <class T>
struct Chain {
  const T* scores;
  T* marginals;  ///< Gets weight * each marginal. It is null if only log Z is wanted, and may be `scores` itself.
  int64_t steps;
  T weight;
  double log_partition = 0;
  bool stands = false;  ///< If not, the pass added nothing to the counts, and left junk in the marginals.
};

/// Where a pass adds the weighted, expected moves. Passes multiply by weight / unit, which cannot overflow.
struct MoveCounts {
  double* sums = nullptr;  ///< A row of padded tags for each tag. Null if they are not wanted.
  double unit = 1;
};

/// A float sum of this many terms has lost about four bits. Then it is moved into a double.
inline constexpr int64_t kMostTermsInFloat = 256;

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
  const Vec<Bits> biased = hn::ShiftRight<kFractionBits>(hn::BitCast(kTag<Bits>, sum));
  const Vec<T> as_number = hn::BitCast(kTag<T>, biased) | splat(kWholeNumbers);
  return {hn::BitCast(kTag<T>, hn::ShiftLeft<kFractionBits>(splat(Bits{2 * kBias}) - biased)),
          as_number - splat(kWholeNumbers + T{kBias})};
}

OPDOCK_KERNELS_END

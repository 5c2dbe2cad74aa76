// What a scaled pass takes and gives, whichever way it arranges its lanes.
#pragma once

#include <opdock/sdk/cpu/vector.h>

#include <limits>

#include "scaling.h"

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

/// A float sum of this many terms has lost about four bits. Then it is moved into a double. With few tags that comes
/// sooner, because a sequence's terms are so alike that they all round the same way.
inline int64_t most_terms_in_float(int tags) { return lesser(16 * tags, 256); }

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

/// u, from what arrives at its tags. `least` keeps the lowest that did.
template <class T>
HWY_INLINE Vec<T> next_state(Vec<T> arriving, Vec<T> e, Vec<T>& least) {
  least = hn::Min(least, arriving);
  return hn::Max(arriving, splat(Guard<T>::kFloor)) * e;
}

/// 1 / total for a total near 1, as the sum of a sound step's marginals is. For any lower total, it stays finite.
template <class T>
HWY_INLINE Vec<T> drift_correction(Vec<T> total) {
  return splat(T{2}) - total;
}

OPDOCK_KERNELS_END

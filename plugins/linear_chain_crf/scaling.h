// The scaled forward-backward method, as every device does it. The passes in cpu/ and cuda/ follow these names.
//
// Each column of the moves gives up its maximum to that tag's emissions, as a bias, and W = exp(the rest). Each step's
// scores are centred, biased and centred again, and e = exp(them). So W and e lie in [0, 1], and reach 1.
//
//   forward    u[t] = max(u[t-1] W * k[t-1], floor) * e[t]     k[t] is the power of two that brings sum(u[t]) to [1, 2)
//   backward   b[t] = W r[t+1],  r[t] = e[t] * b[t] * k[t-1]   starting from b = 1 / sum(u) at the last step
//   marginals  u[t] * b[t]                                     their sum also corrects the drift of the next b
//   counts     W * the sum over t of u[t-1]' r[t]
//
// A state that underflows may matter later. So none is let below the floor, which adds paths that do not exist, and
// the result stands only if those carry a negligible share of the marginals. If not, log_domain.h redoes the sequence.
#pragma once

#include <opdock/sdk/kernel.h>

#include <cmath>
#include <numbers>

OPDOCK_KERNELS_BEGIN

template <class T>
struct Guard {
  static constexpr bool kSingle = sizeof(T) == sizeof(float);
  /// Its square, times the smallest normal number's reciprocal, is still 2^30 or more: what e or u lose cannot matter.
  static constexpr T kFloor = kSingle ? 0x1p-48 : 0x1p-400;
  static constexpr T kMostRaisedMass = kSingle ? 0x1p-20 : 0x1p-40;
  /// A step whose best centred score is lower has lost digits to the centring. NaN and -inf fail this test too.
  static constexpr T kLowestStep = kSingle ? -128 : -300;
};

/// Whether the scaled method can use a set of scores with this maximum.
template <class T>
OPDOCK_KERNEL_INLINE bool is_usable_peak(T peak) {
  return peak > -kInfinity<T> && peak < kInfinity<T>;
}

/// The largest start score, end score and move. The biases are centred on them.
template <class T>
struct Peaks {
  T start;
  T end;
  T move;
  bool usable;  ///< False if Transition holds a NaN or +inf, or forbids all of one kind.

  /// What the centring took from the score of a path of this length.
  OPDOCK_KERNEL_INLINE double removed_from(int64_t steps) const {
    return static_cast<double>(start) + static_cast<double>(end) +
           static_cast<double>(move) * static_cast<double>(steps - 1);
  }
};

/// The part of a column's bias that rounding lost. It goes back into W, or it would add up over a long sequence.
template <class T>
OPDOCK_KERNEL_INLINE T bias_remainder(T column_peak, T move_peak) {
  constexpr T kNeverTaken = -2048;  // Far below kLowestStep, so e is 0, and the remainder could be huge.
  const T bias = column_peak - move_peak;
  return bias > kNeverTaken ? static_cast<T>(static_cast<double>(column_peak) - move_peak - bias) : 0;
}

/// log Z of one sequence, from what its forward pass took out, and sum(u) at its last step.
OPDOCK_KERNEL_INLINE double log_partition_from(double shifts, double exponents, double last_sum) {
  return shifts + exponents * std::numbers::ln2 + std::log(last_sum);
}

OPDOCK_KERNELS_END

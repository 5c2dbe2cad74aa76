// The limits of the scaled method, which README.md describes. Every device keeps to them.
#pragma once

#include <opdock/sdk/kernel.h>

#include <cmath>
#include <numbers>

OPDOCK_KERNELS_BEGIN

template <class T>
struct Guard {
  static constexpr bool kSingle = sizeof(T) == sizeof(float);
  /// No state arrives with less, and no step may sum to less. Its square is still 2^30 times the smallest normal
  /// number, so what underflows cannot matter.
  static constexpr T kFloor = kSingle ? 0x1p-48 : 0x1p-400;
  /// Of the marginals, summed over a chain's steps.
  static constexpr T kMostRaisedMass = kSingle ? 0x1p-20 : 0x1p-40;
};

/// Whether the scaled method can use a set of scores with this maximum.
template <class T>
OPDOCK_KERNEL_INLINE bool is_usable_peak(T peak) {
  return peak > -kInfinity<T> && peak < kInfinity<T>;
}

/// The largest start score, end score and move.
template <class T>
struct Peaks {
  T start;
  T end;
  T move;
  bool usable;  ///< False if Transition holds a NaN or +inf, or forbids all of one kind.

  /// What subtracting them took from the score of a path of this length.
  OPDOCK_KERNEL_INLINE double removed_from(int64_t steps) const {
    return static_cast<double>(start) + static_cast<double>(end) +
           static_cast<double>(move) * static_cast<double>(steps - 1);
  }
};

/// A column of W is divided by a power of two that brings its largest element to [1/2, 1], and that tag's exponentials
/// are multiplied by it.
template <class T>
struct ColumnScale {
  T exponent;   ///< -inf for a tag that no move leads to, or none that T could hold.
  T remainder;  ///< The logarithm of the column's largest element.

  static constexpr int kLeastExponent = std::numeric_limits<T>::min_exponent;

  OPDOCK_KERNEL_INLINE ColumnScale(T column_peak, T move_peak) {
    const double below = static_cast<double>(column_peak) - move_peak;
    const double whole = std::ceil(below * std::numbers::log2e);
    const bool is_open = whole >= kLeastExponent;
    exponent = is_open ? static_cast<T>(whole) : -kInfinity<T>;
    remainder = is_open ? static_cast<T>(below - whole * std::numbers::ln2) : 0;
  }
};

/// log Z of one chain, from what its forward pass took out, and the sum of its last alpha.
OPDOCK_KERNEL_INLINE double log_partition_from(double peaks, double exponents, double last_sum) {
  return peaks + exponents * std::numbers::ln2 + std::log(last_sum);
}

OPDOCK_KERNELS_END

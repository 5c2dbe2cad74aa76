// Transition, as the extended-range method needs it. It is made when a call first has a use for it.
#pragma once

#include <opdock/sdk/cpu/math.h>

#include <mutex>
#include <utility>

#include "cpu/tiles.h"
#include "extended_range.h"
#include "layout.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct Extended {
  Vec<T> mantissa;
  Vec<T> exponent;
};

/// A NaN, or a score above the limit, gives junk.
template <class T>
HWY_INLINE Extended<T> extended_exp(Vec<T> score) {
  using Range = ExtendedRange<T>;
  score = hn::Max(score, splat(Range::kLeastScore));
  const Vec<T> rounder = splat(lanes::detail::kRounder<T>);
  const Vec<T> exponent = hn::MulAdd(score, splat(std::numbers::log2e_v<T>), rounder) - rounder;
  Vec<T> rest = hn::NegMulAdd(exponent, splat(Range::kLn2High), score);
  rest = hn::NegMulAdd(exponent, splat(Range::kLn2Middle), rest);
  rest = hn::NegMulAdd(exponent, splat(Range::kLn2Low), rest);
  return {hn::MulAdd(polynomial(ExpConstants<T>::kTerms, rest), rest * rest, rest) + splat(T{1}), exponent};
}

/// Rows of extended numbers, padded to whole vectors.
template <class T>
struct ExtendedRows {
  int64_t stride;
  T* mantissas;
  T* exponents;

  static ExtendedRows take(int tags, int64_t rows, Arena& arena) {
    const int64_t stride = round_up(tags, kLanes<T>);
    return {stride, arena.take<T>(rows, stride), arena.take<T>(rows, stride)};
  }

  HWY_INLINE ExtendedRows row(int64_t index) const {
    return {stride, mantissas + index * stride, exponents + index * stride};
  }
  HWY_INLINE Extended<T> get(int64_t at) const { return {load(mantissas + at), load(exponents + at)}; }
  HWY_INLINE void set(int64_t at, Extended<T> number) const {
    store(number.mantissa, mantissas + at);
    store(number.exponent, exponents + at);
  }
};

template <class T>
class ExtendedModel {
 public:
  ExtendedRows<T> weights;  ///< Laid out as Transition is.
  ExtendedRows<T> reversed_moves;

  ExtendedModel(Floats<T> transition, int tags, Arena& arena)
      : weights(ExtendedRows<T>::take(tags, kFirstMoveRow + tags, arena)),
        reversed_moves(ExtendedRows<T>::take(tags, tags, arena)),
        transition_(transition),
        tags_(tags) {}

  /// From any thread. Returns whether the method can use these scores.
  bool make_ready() {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(is_filled_, true)) fill();
    return is_usable_;
  }

 private:
  void fill() {
    const int64_t stride = weights.stride;
    for (int index = 0; index < kFirstMoveRow + tags_; ++index) {
      const ExtendedRows<T> row = weights.row(index);
      for_each_in_row(transition_, index, tags_, row.mantissas, [&](int at, Vec<T> scores) {
        is_usable_ &= hn::AllTrue(kTag<T>, scores <= splat(ExtendedRange<T>::kMostScore));
        row.set(at, extended_exp<T>(scores));
      });
    }
    const auto matrix = [stride](T* data) { return Panels<T>::row_major(data, stride); };
    const ExtendedRows<T> moves = weights.row(kFirstMoveRow);
    transpose(matrix(moves.mantissas), tags_, T{1}, matrix(reversed_moves.mantissas));
    transpose(matrix(moves.exponents), tags_, ExtendedRange<T>::kLeastExponent, matrix(reversed_moves.exponents));
  }

  Floats<T> transition_;
  int tags_;
  std::mutex mutex_;
  bool is_filled_ = false;
  bool is_usable_ = true;
};

OPDOCK_KERNELS_END

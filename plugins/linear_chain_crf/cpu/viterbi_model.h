// Transition, as Viterbi needs it on a CPU, and the steps that both arrangements share.
//
// The forward pass keeps each step's scores, and no back-pointers: a maximum alone takes half the instructions, and the
// traceback needs only one pointer of each step, which it finds from those scores.
#pragma once

#include "cpu/arrangement.h"
#include "cpu/tiles.h"
#include "decoding.h"

OPDOCK_KERNELS_BEGIN

/// All of it is padded with -inf.
template <class T>
struct ViterbiModel {
  int tags;
  int padded_tags;
  T* start;
  Panels<T> moves;
  Panels<T> reversed_moves;     ///< Row-major.
  bool moves_make_nan = false;  ///< By a NaN, or by +inf, which makes one when it meets a forbidden state.

  ViterbiModel(int tag_count, Arena& arena)
      : tags(tag_count),
        padded_tags(static_cast<int>(round_up(tags, kLanes<T>))),
        start(arena.take<T>(padded_tags)),
        moves(Panels<T>::take(tags, tags <= kMostTagsInLanes, arena)),
        reversed_moves(Panels<T>::take(tags, true, arena)) {}

  void fill(Floats<T> transition) {
    for (int from = 0; from < tags; ++from) {
      for_each_in_row(transition, kFirstMoveRow + from, tags, start, [&](int at, Vec<T> scores) {
        moves_make_nan |= !hn::AllTrue(kTag<T>, scores < splat(kInfinity<T>));
        store(scores, moves.at(from, at));
      });
    }
    for_each_in_row(transition, kStartRow, tags, start, [&](int at, Vec<T> scores) { store(scores, start + at); });
    transpose(moves, tags, -kInfinity<T>, reversed_moves);
  }

  HWY_INLINE const T* moves_into(int64_t tag) const { return reversed_moves.data + tag * padded_tags; }
};

/// What to subtract from a step. With no legal state left, it is 0, so that the states stay -inf.
template <class T>
HWY_INLINE Vec<T> shift_for(Vec<T> peak) {
  return hn::IfThenZeroElse(peak == splat(-kInfinity<T>), peak);
}

/// Adds up a sequence's shifts, which lie `stride` apart. It goes by blocks, so that pieces can give the same bits.
template <class T>
double sum_of_shifts(const T* shifts, int64_t steps, int64_t stride) {
  double total = 0;
  for (int64_t first = 0; first < steps; first += kBlockSteps) {
    double block = 0;
    for (int64_t step = first; step < lesser(steps, first + kBlockSteps); ++step) block += shifts[step * stride];
    total += block;
  }
  return total;
}

OPDOCK_KERNELS_END

// RowsViterbi for rows of a vector or two, where each step waits for the one before. The bits are the same.
//
// A step's scores are stored before their maximum is subtracted, so that they are broadcast while that is being found.
#pragma once

#include "cpu/across_tags.h"
#include "cpu/viterbi_passes.h"

OPDOCK_KERNELS_BEGIN

template <class T, int kVectors>
class NarrowViterbi {
 public:
  HWY_NOINLINE static BestEnding run(const Decoding<T>& decoding, const PaddedScores<T>& model, const T* emission,
                                     int64_t steps, const typename RowsViterbi<T>::Scratch scratch) {
    const int tags = model.tags;
    const T* const moves = model.row(kFirstMoveRow);
    T* const states = scratch.best(0);
    auto* back = static_cast<uint8_t*>(scratch.back.data);
    Winner winners[kVectors];
    for (int vector = 0; vector < kVectors; ++vector) winners[vector].best = load(model.row(kStartRow) + vector * kL);
    double subtracted = 0;
    auto spoilt = hn::FirstN(kTag<T>, 0);
    for (int64_t left = steps * tags;; emission += tags) {
      V peaks;
      HWY_UNROLL(2)
      for (int at = 0; at < kRow; at += kL) {
        const V scores = hn::IfThenElseZero(hn::FirstN(kTag<T>, tags - at), load_up_to(emission + at, left - at, T{0}));
        const V state = winners[at / kL].best + scores;
        spoilt = hn::Or(spoilt, hn::Not(state == state));
        store(state, states + at);
        peaks = at == 0 ? state : hn::Max(peaks, state);
      }
      // With no legal state left it is finite, so that the states stay -inf.
      const V shift = max_across<T>(hn::Max(peaks, splat(std::numeric_limits<T>::lowest())), tags);
      subtracted += hn::GetLane(shift);
      if ((left -= tags) == 0) {
        for (int at = 0; at < kRow; at += kL) store(load(states + at) - shift, states + at);
        break;
      }
      back += kRow;
      HWY_UNROLL(2)
      for (int at = 0; at < kRow; at += kL) {
        Winner& winner = winners[at / kL] = winner_among<kBlock>(0, states, shift, moves + at);
        for (int from = kBlock; from < lesser(tags, kRow); from += kBlock)
          winner = better(winner, winner_among<kBlock>(from, states, shift, moves + at));
        store_tags(winner.from, back + at);
      }
    }
    const bool has_nan = !hn::AllFalse(kTag<T>, spoilt) || (steps > 1 && model.moves_are_spoilt);
    return best_ending(decoding, states, 1, has_nan ? kNaN<double> : subtracted);
  }

 private:
  using V = Vec<T>;
  using Tag = hwy::MakeUnsigned<T>;
  static constexpr int kL = kLanes<T>;
  static constexpr int kRow = kVectors * kL;
  static constexpr int kBlock = lesser(4, kL);  // Tags that meet in a tree, rather than one after another.

  struct Winner {
    V best;
    Vec<Tag> from;
  };

  HWY_INLINE static Winner better(Winner lower, Winner higher) {
    return {hn::Max(lower.best, higher.best),
            hn::IfThenElse(hn::RebindMask(kTag<Tag>, higher.best > lower.best), higher.from, lower.from)};
  }

  template <int kCount>
  HWY_INLINE static Winner winner_among(int first, const T* states, V shift, const T* moves) {
    if constexpr (kCount == 1) {
      return {splat(states[first]) - shift + load(moves + first * kRow), splat(kTagNumbers[first])};
    } else {
      return better(winner_among<kCount / 2>(first, states, shift, moves),
                    winner_among<kCount / 2>(first + kCount / 2, states, shift, moves));
    }
  }

  // A broadcast from memory takes no arithmetic port.
  static constexpr std::array<Tag, kRow> kTagNumbers = [] {
    std::array<Tag, kRow> numbers{};
    for (int tag = 0; tag < kRow; ++tag) numbers[tag] = tag;
    return numbers;
  }();
};

OPDOCK_KERNELS_END

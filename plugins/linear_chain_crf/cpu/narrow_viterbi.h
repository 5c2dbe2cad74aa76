// RowsViterbi for rows of a vector or two, where each step waits for the one before. The bits are the same.
//
// A step's scores are stored before their maximum is subtracted, so that they are broadcast while that is being found.
#pragma once

#include "cpu/viterbi_passes.h"

OPDOCK_KERNELS_BEGIN

/// While any 512-bit instruction is in flight, Intel's cores have a port fewer and add more slowly.
template <class T>
inline constexpr int kQuickLanes = lesser<int>(kLanes<T>, 32 / sizeof(T));

template <class T, int kVectors, int kL = kLanes<T>>
class NarrowViterbi {
 public:
  HWY_NOINLINE static BestEnding run(const Decoding<T>& decoding, const PaddedScores<T>& model, const T* emission,
                                     int64_t steps, const typename RowsViterbi<T>::Scratch scratch) {
    const int tags = model.tags;
    const T* const moves = model.row(kFirstMoveRow);
    T* const states = scratch.best(0);
    auto* back = static_cast<uint8_t*>(scratch.back.data);
    Winner winners[kVectors];
    for (int vector = 0; vector < kVectors; ++vector)
      winners[vector].best = hn::LoadU(kScores, model.row(kStartRow) + vector * kL);
    double subtracted = 0;
    auto spoilt = hn::FirstN(kScores, 0);
    for (int64_t left = steps * tags;; emission += tags) {
      V peaks;
      HWY_UNROLL(2)
      for (int at = 0; at < kVectors * kL; at += kL) {
        const V scores = hn::IfThenElseZero(hn::FirstN(kScores, tags - at), scores_at(emission + at, left - at));
        const V state = winners[at / kL].best + scores;
        spoilt = hn::Or(spoilt, hn::Not(state == state));
        hn::StoreU(state, kScores, states + at);
        peaks = at == 0 ? state : hn::Max(peaks, state);
      }
      const V shift = shift_from(peaks);
      subtracted += hn::GetLane(shift);
      left -= tags;
      if (left == 0) {
        for (int tag = 0; tag < tags; ++tag) states[tag] -= hn::GetLane(shift);
        break;
      }
      back += kRow;
      HWY_UNROLL(2)
      for (int at = 0; at < kVectors * kL; at += kL)
        winners[at / kL] = winner_among<kBlock>(0, states, shift, moves + at);
      const int sources = lesser(tags, kVectors * kL);
      int from = kBlock;
      for (; from + 1 < sources; from += kBlock) challenge<kBlock>(winners, from, states, shift, moves);
      // One tag past a block is common, since span schemes have O besides two or four tags for each kind.
      if (from < sources) challenge<1>(winners, from, states, shift, moves);
      HWY_UNROLL(2)
      for (int at = 0; at < kVectors * kL; at += kL) store_tags(winners[at / kL].from, back + at);
    }
    const bool has_nan = !hn::AllFalse(kScores, spoilt) || (steps > 1 && model.moves_are_spoilt);
    return best_ending(decoding, states, 1, has_nan ? kNaN<double> : subtracted);
  }

 private:
  using Tag = hwy::MakeUnsigned<T>;
  using V = hn::Vec<hn::CappedTag<T, kL>>;
  static constexpr hn::CappedTag<T, kL> kScores{};
  static constexpr hn::CappedTag<Tag, kL> kTags{};
  static constexpr int kRow = kVectors * kLanes<T>;
  static constexpr int kBlock = lesser(4, kL);  // Tags that meet in a tree, rather than one after another.

  struct Winner {
    V best;
    hn::Vec<hn::CappedTag<Tag, kL>> from;
  };

  HWY_INLINE static V scores_at(const T* from, int64_t left) {
    if (HWY_LIKELY(left >= kL)) return hn::LoadU(kScores, from);
    T last[kLanes<T>];
    store(load_first(from, left, T{0}), last);
    return hn::LoadU(kScores, last);
  }

  // The largest lane. With no legal state left it is finite, so that the states stay -inf. Every step waits for it, so
  // it is found among integers of the same order, whose maximum takes one cycle where that of floats takes four.
  HWY_INLINE static V shift_from(V states) {
    const hn::CappedTag<hwy::MakeSigned<T>, kL> integers;
    const auto ordered = [&](auto bits) {
      return bits ^ (hn::BroadcastSignBit(bits) & hn::Set(integers, hwy::LimitsMax<hwy::MakeSigned<T>>()));
    };
    const auto lowest = ordered(hn::BitCast(integers, hn::Set(kScores, std::numeric_limits<T>::lowest())));
    const auto largest = hn::MaxOfLanes(integers, hn::Max(ordered(hn::BitCast(integers, states)), lowest));
    return hn::BitCast(kScores, ordered(largest));
  }

  HWY_INLINE static Winner better(Winner lower, Winner higher) {
    return {hn::Max(lower.best, higher.best),
            hn::IfThenElse(hn::RebindMask(kTags, higher.best > lower.best), higher.from, lower.from)};
  }

  template <int kCount>
  HWY_INLINE static Winner winner_among(int first, const T* states, V shift, const T* moves) {
    if constexpr (kCount == 1) {
      return {hn::Set(kScores, states[first]) - shift + hn::LoadU(kScores, moves + first * kRow),
              hn::Set(kTags, kTagNumbers[first])};
    } else {
      return better(winner_among<kCount / 2>(first, states, shift, moves),
                    winner_among<kCount / 2>(first + kCount / 2, states, shift, moves));
    }
  }

  template <int kCount>
  HWY_INLINE static void challenge(Winner* winners, int first, const T* states, V shift, const T* moves) {
    HWY_UNROLL(2)
    for (int at = 0; at < kVectors * kL; at += kL)
      winners[at / kL] = better(winners[at / kL], winner_among<kCount>(first, states, shift, moves + at));
  }

  // A broadcast from memory takes no arithmetic port.
  static constexpr std::array<Tag, kRow> kTagNumbers = [] {
    std::array<Tag, kRow> numbers{};
    for (int tag = 0; tag < kRow; ++tag) numbers[tag] = tag;
    return numbers;
  }();
};

OPDOCK_KERNELS_END

// The forward pass of decoding.h, in both arrangements of the lanes.
#pragma once

#include <opdock/sdk/cpu/transpose.h>

#include "cpu/coming_rows.h"
#include "cpu/tiles.h"
#include "decoding.h"

OPDOCK_KERNELS_BEGIN

/// Transition in T. It is padded with -inf, to whole vectors and to as many rows of moves as that makes columns.
template <class T>
struct PaddedScores {
  int tags;
  int padded_tags;
  T* rows;
  bool moves_are_spoilt = false;  ///< By a NaN, or by +inf, which makes one when it meets a forbidden state.

  PaddedScores(int tag_count, Arena& arena)
      : tags(tag_count),
        padded_tags(static_cast<int>(round_up(tags, kLanes<T>))),
        rows(arena.take<T>(padded_tags + kFirstMoveRow, padded_tags)) {}

  T* row(int index) const { return rows + int64_t{index} * padded_tags; }

  void fill(Floats<T> transition) {
    for (int index = 0; index < tags + kFirstMoveRow; ++index) {
      store(splat(-kInfinity<T>), row(index + 1) - kLanes<T>);
      copy_in(transition, int64_t{index} * tags, tags, row(index));
    }
    std::fill(row(kFirstMoveRow + tags), row(kFirstMoveRow + padded_tags), -kInfinity<T>);
    for (const T* at = row(kFirstMoveRow); at < row(kFirstMoveRow + tags); at += kLanes<T>)
      moves_are_spoilt |= !hn::AllTrue(kTag<T>, load(at) < splat(kInfinity<T>));
  }
};

/// A score and its tag take two registers, and the tile leaves a few for operands.
inline constexpr int kViterbiTile = kIsa == OPDOCK_ISA_AVX512 ? 12 : 6;

/// The running maxima of a tile, each with the lowest tag that reached it.
template <class T, int kCount>
struct Contest {
  using Tag = hwy::MakeUnsigned<T>;
  Vec<T> best[kCount];
  Vec<Tag> from[kCount];

  /// candidate(entry, tag) is what that tag offers that entry.
  template <class Candidate>
  HWY_INLINE Contest(int tags, const Candidate& candidate) {
    Vec<Tag> tag = splat(Tag{0});
    HWY_UNROLL(12)
    for (int entry = 0; entry < kCount; ++entry) {
      best[entry] = candidate(entry, 0);
      from[entry] = tag;
    }
    for (int source = 1; source < tags; ++source) {
      tag += splat(Tag{1});
      HWY_UNROLL(12)
      for (int entry = 0; entry < kCount; ++entry) {
        const Vec<T> offered = candidate(entry, source);
        from[entry] = hn::IfThenElse(hn::RebindMask(kTag<Tag>, offered > best[entry]), tag, from[entry]);
        best[entry] = hn::Max(best[entry], offered);
      }
    }
  }
};

template <class Tags, class Narrow>
HWY_INLINE void store_tags(Tags tags, Narrow* to) {
  const hn::Rebind<Narrow, hn::DFromV<Tags>> narrow;
  hn::StoreU(hn::TruncateTo(narrow, tags), narrow, to);
}

/// What to subtract from a step. With no legal state left, it is 0, so that the states stay -inf.
template <class T>
HWY_INLINE Vec<T> shift_for(Vec<T> peak) {
  return hn::IfThenZeroElse(peak == splat(-kInfinity<T>), peak);
}

/// One sequence, with tags in the lanes.
template <class T>
class RowsViterbi {
 public:
  struct Scratch {
    /// With `keeps_scores`, every step's scores stay, for the paths after the best.
    Scratch(int tags, int64_t steps, bool keeps_scores, Arena& arena)
        : stride(round_up(tags, kLanes<T>)),
          step_mask(keeps_scores ? -1 : 1),
          scores(arena.take<T>(keeps_scores ? steps : 2, stride)),
          back(BackPointers::take(arena, tags, steps * stride)) {}

    T* best(int64_t step) const { return scores + (step & step_mask) * stride; }

    int64_t stride;
    int64_t step_mask;
    T* scores;
    BackPointers back;
  };

  HWY_NOINLINE static BestEnding run(const Decoding<T>& decoding, const PaddedScores<T>& model, const T* emission,
                                     int64_t steps, const Scratch scratch) {
    const int tags = model.tags;
    const int padded = model.padded_tags;
    double subtracted = 0;
    auto spoilt = hn::FirstN(kTag<T>, 0);
    for (int64_t step = 0; step < steps; ++step, emission += tags) {
      T* const best = scratch.best(step);
      Vec<T> peak = splat(-kInfinity<T>);
      const auto arrive = [&](int at, Vec<T> arriving) __attribute__((always_inline)) {
        const Vec<T> scores = load_up_to(emission + at, (steps - step) * tags - at, T{0});
        const Vec<T> state = arriving + hn::IfThenElseZero(hn::FirstN(kTag<T>, tags - at), scores);
        spoilt = hn::Or(spoilt, hn::Not(state == state));
        peak = hn::Max(peak, state);
        store(state, best + at);
      };
      for (int at = 0; step == 0 && at < padded; at += kLanes<T>) arrive(at, load(model.row(kStartRow) + at));
      for (int first = 0; step > 0 && first < padded; first += kViterbiTile * kLanes<T>) {
        with_size<kViterbiTile>((padded - first) / kLanes<T>, [&](auto vectors) __attribute__((always_inline)) {
          const T* const before = scratch.best(step - 1);
          const T* const moves = model.row(kFirstMoveRow) + first;
          const Contest<T, vectors()> contest(tags, [&](int entry, int from) {
            return splat(before[from]) + load(moves + int64_t{from} * padded + entry * kLanes<T>);
          });
          HWY_UNROLL(12)
          for (int entry = 0; entry < decltype(vectors)::value; ++entry) {
            const int64_t at = step * padded + first + entry * kLanes<T>;
            scratch.back.wide ? store_tags(contest.from[entry], static_cast<uint16_t*>(scratch.back.data) + at)
                              : store_tags(contest.from[entry], static_cast<uint8_t*>(scratch.back.data) + at);
            arrive(first + entry * kLanes<T>, contest.best[entry]);
          }
        });
      }
      const Vec<T> shift = shift_for<T>(hn::MaxOfLanes(kTag<T>, peak));
      for (int at = 0; at < padded; at += kLanes<T>) store(load(best + at) - shift, best + at);
      subtracted += hn::GetLane(shift);
    }
    const bool has_nan = !hn::AllFalse(kTag<T>, spoilt) || (steps > 1 && model.moves_are_spoilt);
    return best_ending(decoding, scratch.best(steps - 1), 1, has_nan ? kNaN<double> : subtracted);
  }
};

/// A sequence in each lane, longest first.
template <class T>
class LanesViterbi {
 public:
  struct Scratch {
    Scratch(int tags, int64_t longest, Arena& arena)
        : scores(arena.take<T>(longest * tags + Transposer<T>::kSide, kLanes<T>)),
          back(arena.take<uint8_t>(longest, tags, kLanes<T>)) {}

    T* scores;  ///< The emissions, which the best scores replace.
    uint8_t* back;
  };

  HWY_NOINLINE static void run(const Decoding<T>& decoding, const PaddedScores<T>& model,
                               const Run<const T> (&emissions)[kLanes<T>], const Scratch scratch, ComingRows coming,
                               BestEnding* endings) {
    constexpr int kL = kLanes<T>;
    const int tags = model.tags;
    const int row = tags * kL;
    Transposer<T>::into_lanes(emissions, emissions[0].size, scratch.scores);
    HWY_ALIGN double subtracted[kL] = {};
    int running = kL;
    while (emissions[running - 1].size == 0) --running;

    for (int64_t step = 0; running > 0; ++step) {
      coming.fetch_next();
      T* const best = scratch.scores + step * row;
      Vec<T> peak = splat(-kInfinity<T>);
      auto spoilt = hn::FirstN(kTag<T>, step > 0 && model.moves_are_spoilt ? kL : 0);
      const auto arrive = [&](int tag, Vec<T> arriving) __attribute__((always_inline)) {
        const Vec<T> state = arriving + load(best + tag * kL);
        spoilt = hn::Or(spoilt, hn::Not(state == state));
        peak = hn::Max(peak, state);
        store(state, best + tag * kL);
      };
      for (int tag = 0; step == 0 && tag < tags; ++tag) arrive(tag, splat(model.row(kStartRow)[tag]));
      for (int first = 0; step > 0 && first < tags; first += kViterbiTile) {
        with_size<kViterbiTile>(
            tags - first, [&](auto columns) __attribute__((always_inline)) {
              const T* const moves = model.row(kFirstMoveRow) + first;
              const int stride = model.padded_tags;
              const Contest<T, columns()> contest(tags, [&](int entry, int from) {
                return load(best - row + from * kL) + splat(moves[from * stride + entry]);
              });
              HWY_UNROLL(12)
              for (int entry = 0; entry < decltype(columns)::value; ++entry) {
                store_tags(contest.from[entry], scratch.back + step * row + (first + entry) * kL);
                arrive(first + entry, contest.best[entry]);
              }
            });
      }
      const Vec<T> shift = shift_for<T>(peak);
      for (int at = 0; at < row; at += kL) store(load(best + at) - shift, best + at);
      add_lanes_to<T>(hn::IfThenElse(spoilt, splat(kNaN<T>), shift), subtracted);
      for (; running > 0 && emissions[running - 1].size == (step + 1) * tags; --running) {
        endings[running - 1] = best_ending(decoding, best + running - 1, kL, subtracted[running - 1]);
      }
    }
  }
};

OPDOCK_KERNELS_END

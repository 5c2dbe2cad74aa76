// Viterbi, with a sequence in each lane. They come longest first, and a lane that has ended runs on with scores of 0.
#pragma once

#include <opdock/sdk/cpu/transpose.h>

#include "cpu/coming_rows.h"
#include "cpu/lanes_product.h"
#include "cpu/viterbi_model.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class LanesViterbi {
 public:
  using Tag = hwy::MakeSigned<T>;

  struct Scratch {
    Scratch(int tags, int64_t longest, Arena& arena)
        : states(arena.take<T>(longest * tags + detail::Transposer<T>::kSide, kLanes<T>)),
          shifts(arena.take<T>(longest, kLanes<T>)),
          paths(arena.take<Tag>(longest, kLanes<T>)) {}

    T* states;  ///< They replace the emissions. Each step's shift is still in them.
    T* shifts;  ///< NaN if a score was.
    Tag* paths;
  };

  /// A lane without a sequence has an empty run.
  LanesViterbi(const ViterbiModel<T>& model, const detail::Run<const T> (&emissions)[kLanes<T>], Arena arena)
      : model_(model),
        row_(model.tags * kL),
        longest_(emissions[0].size / model.tags),
        scratch_(model.tags, longest_, arena) {
    for (int lane = 0; lane < kL; ++lane) steps_[lane] = emissions[lane].size / model.tags;
    detail::Transposer<T>::into_lanes(emissions, emissions[0].size, scratch_.states);
  }

  void forward(const ComingRows& coming) const {
    with_few_tags(model_.tags, [&](auto tags) { sweep_forward<tags()>(coming); });
  }

  /// Each lane's sum of the shifts at these steps, in their order.
  std::array<double, kLanes<T>> sum_block(int64_t first, int64_t end) const {
    std::array<double, kL> sums{};
    for (int64_t step = first; step < end; ++step) add_lanes_to<T>(load(shifts(step)), sums.data());
    return sums;
  }

  /// How a lane's best path ends, given the sum of its shifts.
  BestEnding ending_of(const Decoding<T>& decoding, int lane, double subtracted) const {
    const int64_t last = steps_[lane] - 1;
    T best[kMostTagsInLanes];
    for (int tag = 0; tag < model_.tags; ++tag) best[tag] = states(last)[tag * kL + lane] - shifts(last)[lane];
    return best_ending(decoding, best, last > 0 && model_.moves_make_nan ? kNaN<double> : subtracted);
  }

  /// From each lane's last tag. The lanes go back side by side, so that their loads overlap.
  void trace_back(const BestEnding* endings) const {
    with_few_tags(model_.tags, [&](auto tags) { sweep_back<tags()>(endings); });
  }

  /// Writes a lane's tags at these steps.
  void write_path(int lane, int64_t first, int64_t end, int64_t* to) const {
    const Tag* from = tags(first) + lane;
    HWY_UNROLL(4)
    for (int64_t* const last = to + (end - first); to < last; from += kL) *to++ = *from;
  }

  const T* states(int64_t step) const { return scratch_.states + step * row_; }
  const T* shifts(int64_t step) const { return scratch_.shifts + step * kL; }
  const Tag* tags(int64_t step) const { return scratch_.paths + step * kL; }

 private:
  using V = Vec<T>;
  using Tags = Vec<Tag>;
  static constexpr int kL = kLanes<T>;

  struct Source {
    V score;
    Tags tag;

    /// A tie stays with this one.
    HWY_INLINE Source against(Source later) const {
      return {hn::Max(score, later.score),
              hn::IfThenElse(hn::RebindMask(kTag<Tag>, later.score > score), later.tag, tag)};
    }
  };

  template <int kTags>
  HWY_NOINLINE void sweep_forward(ComingRows coming) const {
    const LanesProduct<T, MaxPlus<T>, kTags> multiply(model_.moves, model_.tags);
    const int64_t row = kTags > 0 ? kTags * kL : row_;
    const int64_t longest = longest_;
    T* states = scratch_.states;
    T* const shifts = scratch_.shifts;
    V shift = splat(T{0});
    auto has_nan = hn::FirstN(kTag<T>, 0);
    for (int64_t step = 0; step < longest; ++step, states += row) {
      coming.fetch_next();
      V peak = splat(-kInfinity<T>);
      const auto arrive = [&](int64_t at, V arriving) OPDOCK_INLINE_LAMBDA {
        const V state = arriving + load(states + at);
        has_nan = hn::Or(has_nan, hn::Not(state == state));
        peak = hn::Max(peak, state);
        store(state, states + at);
      };
      if (step == 0) {
        for (int tag = 0; tag < model_.tags; ++tag) arrive(tag * kL, splat(model_.start[tag]));
      } else {
        multiply([&](int64_t at) OPDOCK_INLINE_LAMBDA { return load(states - row + at) - shift; }, arrive);
      }
      shift = shift_for<T>(peak);
      store(hn::IfThenElse(has_nan, splat(kNaN<T>), shift), shifts + step * kL);
    }
  }

  template <int kTags>
  HWY_NOINLINE void sweep_back(const BestEnding* endings) const {
    const int count = kTags > 0 ? kTags : model_.tags;
    const Scratch scratch = scratch_;
    const T* const moves = model_.moves.data;
    const Panels<T> reversed_moves = model_.reversed_moves;
    const Tags lanes = hn::Iota(kTag<Tag>, 0);
    Tags tags = splat(Tag{0});
    for (int64_t step = longest_ - 1, running = 0;; --step) {
      for (; running < kL && steps_[running] > step; ++running)
        tags = hn::IfThenElse(lanes == splat<Tag>(running), splat<Tag>(endings[running].tag), tags);
      Tag* const path = scratch.paths + step * kL;
      store(tags, path);
      if (step == 0) return;
      const T* const before = scratch.states + (step - 1) * count * kL;
      const V shift = load(scratch.shifts + (step - 1) * kL);
      const auto offer = [&](int from, V move) OPDOCK_INLINE_LAMBDA {
        return Source{load(before + from * kL) - shift + move, splat<Tag>(from)};
      };
      if constexpr (kTags > 0 && kTags <= kL) {
        tags = source_by_lookup<kTags>(0, moves, tags, offer).tag;
      } else {
        tags = source_by_transposing(count, reversed_moves, path, offer).tag;
      }
    }
  }

  // The best of kCount tags, where a row of the moves fits in a vector.
  template <int kCount, class Offer>
  HWY_INLINE static Source source_by_lookup(int first, const T* moves, Tags tags, const Offer& offer) {
    if constexpr (kCount == 1) {
      return offer(first, hn::TableLookupLanes(load(moves + first * kL), hn::IndicesFromVec(kTag<T>, tags)));
    } else {
      return source_by_lookup<kCount / 2>(first, moves, tags, offer)
          .against(source_by_lookup<kCount - kCount / 2>(first + kCount / 2, moves, tags, offer));
    }
  }

  // The last square overlaps the one before it, which is harmless, since a tag cannot beat itself.
  template <class Offer>
  HWY_INLINE static Source source_by_transposing(int count, const Panels<T>& reversed_moves, const Tag* tags,
                                                 const Offer& offer) {
    constexpr int kSide = detail::Transposer<T>::kSide;
    const T* columns[kL];
    HWY_UNROLL(16)
    for (int lane = 0; lane < kL; ++lane) columns[lane] = reversed_moves.at(tags[lane], 0);
    Source best{splat(-kInfinity<T>), splat(Tag{0})};
    for (int next = 0; next < count; next += kSide) {
      const int first = lesser(next, count - kSide);
      V moves[kSide];
      detail::Transposer<T>::square_into_lanes(columns, first, moves);
      HWY_UNROLL(2)
      for (int at = 0; at < kSide; at += 2)
        best = best.against(offer(first + at, moves[at]).against(offer(first + at + 1, moves[at + 1])));
    }
    return best;
  }

  const ViterbiModel<T>& model_;
  int row_;
  int64_t longest_;
  Scratch scratch_;
  int64_t steps_[kL];
};

OPDOCK_KERNELS_END

// Draws samples from the alphas of the scaled method, from each chain's last step to its first.
#pragma once

#include "cpu/live_rows.h"
#include "cpu/valued_forward.h"
#include "sampling.h"

OPDOCK_KERNELS_BEGIN

/// One chain's part of one sample.
struct Walk {
  LiveRows rows;
  int64_t first_step;  ///< Of the chain, within its sequence.
  int beyond_own = 0;  ///< Gets the tag of the step after its own, if it has one.

  HWY_INLINE int64_t row(int64_t step) const { return rows(first_step + step); }
};

// Both functions leave out the chains that failed the guard, and write only a chain's own steps.

/// With tags in the lanes.
template <class T>
void draw_paths(const ValuedForward<T, RowStrips<T>>& forward, const T* noise, int64_t* paths, Walk* walks,
                Arena /*arena*/) {
  constexpr int kL = kLanes<T>;
  const ScaledModel<T>& model = forward.model.scaled;
  for (int chain = 0; chain < std::ssize(forward.chains); ++chain) {
    if (!forward.chains[chain].passed_guard) continue;
    T* const weights = forward.scratch.products;
    int to = -1;
    for (int64_t step = forward.chains[chain].steps - 1; step >= 0; --step) {
      const T* const alphas = forward.scratch.alphas + forward.place_of(chain, step, 0);
      Vec<T> total = splat(T{0});
      for (int at = 0; at < model.tags; at += kL) {
        const Vec<T> some = to < 0 ? load(alphas + at) : load(alphas + at) * load(model.reversed_moves.at(to, at));
        store(some, weights + at);
        total += some;
      }
      const int64_t row = walks[chain].row(step);
      paths[row] = to =
          first_tag_above(noise[row] * sum_of(total), model.tags, [weights](int tag) { return weights[tag]; });
    }
  }
}

/// With a chain in each lane. The arena has room for two vectors for each step.
template <class T>
void draw_paths(const ValuedForward<T, LaneStrips<T>>& forward, const T* noise, int64_t* paths, Walk* walks,
                Arena arena) {
  using Index = hwy::MakeSigned<T>;
  constexpr int kL = kLanes<T>;
  const ScaledModel<T>& model = forward.model.scaled;
  const int tags = model.tags;
  const int chains = static_cast<int>(forward.chains.size());
  T* const uniforms = arena.take<T>(forward.longest, kL);
  Index* const drawn = arena.take<Index>(forward.longest, kL);
  std::fill_n(uniforms, forward.longest * kL, T{0});
  for (int lane = 0; lane < chains; ++lane) {
    const Walk walk = walks[lane];
    for (int64_t step = 0, end = forward.chains[lane].steps; step < end; ++step)
      uniforms[step * kL + lane] = noise[walk.row(step)];
  }

  T* const sums = forward.scratch.products;
  const T* const moves = model.moves.data;
  const int64_t stride = model.moves.row_stride;
  const Vec<T> last_steps = forward.last_steps[0];
  Vec<Index> to = splat(Index{0});
  for (int64_t step = forward.longest - 1; step >= 0; --step) {
    const T* const alphas = forward.scratch.alphas + step * tags * kL;
    const auto ending = last_steps == splat(static_cast<T>(step));
    Vec<T> sum = splat(T{0});
    const auto add_up = [&](const auto& moves_of) OPDOCK_INLINE_LAMBDA {
      for (int from = 0; from < tags; ++from) {
        sum = hn::MulAdd(load(alphas + from * kL), hn::IfThenElse(ending, splat(T{1}), moves_of(moves + from * stride)),
                         sum);
        store(sum, sums + from * kL);
      }
    };
    // A gather is slow, so a short row of moves is loaded whole, and shuffled.
    const auto within = hn::IndicesFromVec(kTag<T>, to & splat(Index{kL - 1}));
    const auto shuffled = [&](const T* some) OPDOCK_INLINE_LAMBDA { return hn::TableLookupLanes(load(some), within); };
    if (tags <= kL) {
      add_up(shuffled);
    } else if (tags <= 3 * kL) {
      const auto beyond = [&](Index tag) { return hn::RebindMask(kTag<T>, to > splat(tag)); };
      add_up([&, second = beyond(kL - 1), third = beyond(2 * kL - 1)](const T* row) OPDOCK_INLINE_LAMBDA {
        const Vec<T> some = hn::IfThenElse(second, shuffled(row + kL), shuffled(row));
        return tags <= 2 * kL ? some : hn::IfThenElse(third, shuffled(row + 2 * kL), some);
      });
    } else {
      add_up([&](const T* row) OPDOCK_INLINE_LAMBDA { return hn::GatherIndex(kTag<T>, row, to); });
    }
    // The threshold stays below the total, so the tag that is drawn has some weight.
    const Vec<T> threshold = sum * hn::Min(load(uniforms + step * kL), splat(1 - std::numeric_limits<T>::epsilon()));
    to = splat(Index{0});
    for (int from = 0; from + 1 < tags; ++from)
      to -= hn::VecFromMask(kTag<Index>, hn::RebindMask(kTag<Index>, load(sums + from * kL) <= threshold));
    store(to, drawn + step * kL);
  }

  for (int lane = 0; lane < chains; ++lane) {
    const ValuedChain<T> chain = forward.chains[lane];
    const Walk walk = walks[lane];
    for (int64_t step = chain.own_first; chain.passed_guard && step < chain.own_end; ++step)
      paths[walk.row(step)] = drawn[step * kL + lane];
    if (chain.own_end < chain.steps) walks[lane].beyond_own = static_cast<int>(drawn[chain.own_end * kL + lane]);
  }
}

OPDOCK_KERNELS_END

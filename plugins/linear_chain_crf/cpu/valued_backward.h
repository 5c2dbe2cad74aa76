// The sweep after valued_forward.h's. It carries each tag's marginal and covariance back, and then counts the moves.
#pragma once

#include "cpu/valued_forward.h"

OPDOCK_KERNELS_BEGIN

template <class T, class Strips>
class ValuedBackward {
 public:
  using Forward = ValuedForward<T, Strips>;

  struct Scratch {
    Scratch(int tags, int64_t row_size, int64_t steps, int64_t all_steps, Arena& arena)
        : slopes(Forward::Scratch::take_rows(row_size, steps, arena)),
          for_counter(arena.take<T>(Strips::counter_elements(tags, all_steps))) {}

    T* slopes;
    T* for_counter;
  };

  ValuedBackward(const Forward& forward, Arena arena)
      : forward_(forward),
        model_(forward.model),
        strips_(forward.strips),
        scratch_(model_.scaled.tags, strips_.row_size(), forward.longest, forward.longest * strips_.count(), arena),
        weights_(forward.by_chain([](const ValuedChain<T>& chain) { return chain.weight; })) {}

  /// In place of the inverses, it leaves each marginal over what arrived, which is the onward weight. In place of the
  /// arrivals, it leaves the same for the part of each covariance that the moves share by their weights.
  void sweep() const { model_.has_move_values ? sweep<true>() : sweep<false>(); }

  T onward(int chain, int64_t step, int tag) const {
    return forward_.scratch.inverses[forward_.place_of(chain, step, tag)];
  }
  T slope(int chain, int64_t step, int tag) const { return scratch_.slopes[forward_.place_of(chain, step, tag)]; }

  /// Of the own steps of each chain that passed the guard.
  void write_slopes() const {
    const int tags = model_.scaled.tags;
    const std::span<ValuedChain<T>> chains = forward_.chains;
    for (size_t first = 0, end = 0; first < chains.size(); first = end) {
      const int64_t step = chains[first].own_first;
      detail::Run<T> runs[Strips::kMostChains];
      for (; end < chains.size() && chains[end].own_first == step; ++end) {
        if (chains[end].passed_guard)
          runs[end] = {chains[end].slopes + step * tags, (chains[end].own_end - step) * tags};
      }
      strips_.copy_out(scratch_.slopes + step * strips_.row_size(), forward_.longest - step, runs);
    }
  }

  /// Adds the slopes of the moves into those steps, by `to` and then `from`. It spoils the forward sweep's arrays.
  void count(double* sums) const {
    const auto is_whole = [&](const ValuedChain<T>& chain) {
      return chain.passed_guard && chain.weight == 1 && chain.own_first == 0 && chain.own_end == forward_.longest;
    };
    const bool fills_lanes = std::ssize(forward_.chains) * Strips::kLanesOfChain == strips_.count() * kL;
    if (!fills_lanes || !std::ranges::all_of(forward_.chains, is_whole)) weigh_moves();
    const typename Forward::Scratch& rows = forward_.scratch;
    const T* const onward = rows.inverses + strips_.row_size();
    ScaledModel<T> reversed = model_.scaled;
    reversed.moves = reversed.reversed_moves;
    strips_.count(reversed, {{rows.arrivals + strips_.row_size(), rows.alphas}, {onward, rows.pasts}},
                  forward_.longest - 1, scratch_.for_counter, sums);
    if (!model_.has_move_values) return;
    reversed.moves = model_.reversed_valued_moves;
    strips_.count(reversed, {{onward, rows.alphas}}, forward_.longest - 1, scratch_.for_counter, sums);
  }

 private:
  using V = Vec<T>;
  using Mask = typename Forward::Mask;
  using ByChain = typename Forward::ByChain;
  static constexpr int kL = kLanes<T>;

  // The marginals should sum to 1 and the covariances to the offset. Each step takes out what the one after it missed.
  struct Drift {
    V correction;
    V excess;
  };

  template <bool kWithMoveValues>
  HWY_NOINLINE void sweep() const {
    const Strips layout = strips_;
    const typename Forward::Scratch rows = forward_.scratch;
    const int64_t row = layout.row_size();
    const ByChain offsets = forward_.by_chain([](const ValuedChain<T>& chain) { return chain.offset; });
    Drift drifts[Strips::kMostStrips];
    for (int strip = 0; strip < layout.count(); ++strip) drifts[strip] = {splat(T{1}), splat(T{0})};
    for (int64_t step = forward_.longest - 1; step >= 0; --step) {
      if (step + 1 < forward_.longest) {
        const T* const onward = rows.inverses + (step + 1) * row;
        layout.template multiply<2>({onward, rows.arrivals + (step + 1) * row}, model_.scaled.reversed_moves, step,
                                    rows.products);
        if (kWithMoveValues)
          layout.template multiply<1>({onward}, model_.reversed_valued_moves, step, rows.products + 2 * row);
      }
      for (int strip = 0; strip < layout.count(); ++strip) {
        T* const products = rows.products + strip * layout.stride();
        const int64_t first = step * row + strip * layout.stride();
        const Mask ending = forward_.last_steps[strip] == splat(static_cast<T>(step));
        if (!hn::AllFalse(kTag<T>, ending)) begin_at_end(ending, first, offsets[strip], products, drifts[strip]);

        const Drift drift = drifts[strip];
        const V weight = weights_[strip];
        T* const slopes = scratch_.slopes + first;
        V marginals = splat(T{0});
        V covariances = splat(T{0});
        for (int at = 0; at < layout.size(); at += kL) {
          const V alpha = load(rows.alphas + first + at);
          const V beta = load(products + at);
          V future = load(products + row + at);
          if (kWithMoveValues) future += load(products + 2 * row + at);
          const V marginal = alpha * beta * drift.correction;
          const V covariance =
              hn::MulAdd(alpha, future, hn::NegMulAdd(marginal, drift.excess, load(rows.pasts + first + at) * beta));
          marginals += marginal;
          covariances += covariance;
          const V inverse = load(rows.inverses + first + at);
          store(covariance * weight, slopes + at);
          store(marginal * inverse, rows.inverses + first + at);
          store(hn::NegMulAdd(marginal, load(rows.arrivals + first + at), covariance) * inverse,
                rows.arrivals + first + at);
        }
        drifts[strip] = {drift_correction<T>(Strips::sum(marginals)), Strips::sum(covariances) - offsets[strip]};
      }
    }
  }

  // Gives the chains that end here the products that their last step needs.
  HWY_NOINLINE void begin_at_end(Mask ending, int64_t first, V offset, T* products, Drift& drift) const {
    V alphas = splat(T{0});
    V pasts = splat(T{0});
    for (int at = 0; at < strips_.size(); at += kL) {
      alphas += load(forward_.scratch.alphas + first + at);
      pasts += load(forward_.scratch.pasts + first + at);
    }
    const V beta = splat(T{1}) / Strips::sum(alphas);
    const V starts[] = {beta, hn::NegMulAdd(Strips::sum(pasts), beta, offset) * beta, splat(T{0})};
    for (const V start : starts) {
      for (int at = 0; at < strips_.size(); at += kL)
        store(hn::IfThenElse(ending, start, load(products + at)), products + at);
      products += strips_.row_size();
    }
    drift = {hn::IfThenElse(ending, splat(T{1}), drift.correction), hn::IfThenZeroElse(ending, drift.excess)};
  }

  // A move that does not count gets zeros on both sides, since either may hold junk.
  HWY_NOINLINE void weigh_moves() const {
    const typename Forward::Scratch rows = forward_.scratch;
    const ByChain firsts = forward_.by_chain([](const ValuedChain<T>& chain) { return chain.own_first; });
    const ByChain ends =
        forward_.by_chain([](const ValuedChain<T>& chain) { return chain.passed_guard ? chain.own_end : 0; });
    const int size = strips_.size();
    const int64_t row = strips_.row_size();
    for (int64_t step = 1; step < forward_.longest; ++step) {
      for (int strip = 0; strip < strips_.count(); ++strip) {
        const V now = splat(static_cast<T>(step));
        const Mask counts = hn::And(now >= firsts[strip], now < ends[strip]);
        const V weight = weights_[strip];
        const int64_t first = step * row + strip * strips_.stride();
        for (T* const after : {rows.inverses + first, rows.arrivals + first}) {
          for (int at = 0; at < size; at += kL)
            store(hn::IfThenElseZero(counts, load(after + at) * weight), after + at);
        }
        if (hn::AllTrue(kTag<T>, counts)) continue;
        for (T* const before : {rows.alphas + first - row, rows.pasts + first - row}) {
          for (int at = 0; at < size; at += kL) store(hn::IfThenElseZero(counts, load(before + at)), before + at);
        }
      }
    }
  }

  const Forward& forward_;
  const ValuedModel<T>& model_;
  Strips strips_;
  Scratch scratch_;
  ByChain weights_;
};

OPDOCK_KERNELS_END

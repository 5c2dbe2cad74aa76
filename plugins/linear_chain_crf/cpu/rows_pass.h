// The scaled forward-backward of scaling.h, with tags in the lanes. The chains come longest first, and go in step, so
// that each step is one matrix product.
#pragma once

#include "cpu/groups.h"
#include "cpu/rows_products.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class RowsPass {
 public:
  struct Scratch {
    Scratch(int tags, int64_t steps, Arena& arena)
        : stride(stride_for(tags)),
          e_then_r(arena.take<T>(steps, stride)),
          u(arena.take<T>(steps * stride + kTileRows)),
          sums(arena.take<T>(steps)),
          products(arena.take<T>(kMostGroupSize, stride)) {}

    // Rows that are a multiple of 512 bytes apart would crowd into a few sets of the cache.
    static int64_t stride_for(int tags) {
      const int64_t padded = round_up(tags, kLanes<T>);
      return padded * sizeof(T) % 512 == 0 ? padded + 64 / sizeof(T) : padded;
    }

    int64_t stride;
    T* e_then_r;
    T* u;
    T* sums;
    T* products;
  };

  RowsPass(const ScaledModel<T>& model, std::span<Chain<T>> chains, Arena arena)
      : model_(model),
        chains_(chains),
        count_(static_cast<int>(chains.size())),
        steps_(number_rows()),
        scratch_(model.tags, steps_, arena) {}

  void run(MoveCounts counts) {
    for (int chain = 0; chain < count_; ++chain) exponentiate(chain);
    const bool raised = forward();
    const bool with_marginals = chains_[0].marginals != nullptr;
    if (raised) {
      backward<true>(counts.unit);
    } else if (with_marginals) {
      backward<false>(counts.unit);
    }
    if (with_marginals && counts.sums) count(counts);
  }

 private:
  using V = Vec<T>;
  static constexpr int kL = kLanes<T>;

  struct Progress {
    int64_t first_row = 0;
    double shifts = 0;
    double exponents = 0;
    T correction = 0;
    T raised_mass = 0;
  };

  int64_t number_rows() {
    int64_t rows = 0;
    for (int chain = 0; chain < count_; ++chain)
      progress_[chain].first_row = std::exchange(rows, rows + chains_[chain].steps);
    return rows;
  }

  HWY_INLINE static V spread_max(V vector) { return hn::MaxOfLanes(kTag<T>, vector); }

  HWY_NOINLINE void exponentiate(int index) {
    Chain<T>& chain = chains_[index];
    const int tags = model_.tags;
    const int last = model_.padded_tags - kL;
    const auto real_tags = hn::FirstN(kTag<T>, tags - last);
    const V nothing = splat(-kInfinity<T>);
    const T* scores = chain.scores;
    T* e = scratch_.e_then_r + progress_[index].first_row * scratch_.stride;
    V lowest_peak = splat(T{0});
    double shifts = 0;
    for (int64_t step = 0; step < chain.steps; ++step, scores += tags, e += scratch_.stride) {
      const V tail =
          hn::IfThenElse(real_tags, load_up_to(scores + last, (chain.steps - step) * tags - last, T{0}), nothing);
      V peak = tail;
      for (int at = 0; at < last; at += kL) peak = hn::Max(peak, load(scores + at));
      peak = spread_max(peak);

      const T* const bias = step == 0 ? model_.start_bias : model_.move_bias;
      V biased_peak = nothing;
      for (int at = 0; at <= last; at += kL) {
        V biased = (at == last ? tail : load(scores + at)) - peak + load(bias + at);
        if (HWY_UNLIKELY(step == chain.steps - 1)) biased += load(model_.end_bias + at);
        store(biased, e + at);
        biased_peak = hn::Max(biased_peak, biased);
      }
      biased_peak = spread_max(biased_peak);
      for (int at = 0; at <= last; at += kL) store(bounded_exp(load(e + at) - biased_peak), e + at);
      lowest_peak = hn::Min(lowest_peak, biased_peak);
      shifts += static_cast<double>(hn::GetLane(peak)) + static_cast<double>(hn::GetLane(biased_peak));
    }
    progress_[index].shifts = shifts + model_.peaks.removed_from(chain.steps);
    chain.stands = hn::GetLane(lowest_peak) >= Guard<T>::kLowestStep;
  }

  // Returns whether any state was raised to the floor.
  HWY_NOINLINE bool forward() {
    const Scratch scratch = scratch_;
    const int padded = model_.padded_tags;
    const T* before[kMostGroupSize];
    T* now[kMostGroupSize];
    V least = splat(T{1});
    int running = count_;
    for (int64_t step = 0; running > 0; ++step) {
      for (int chain = 0; chain < running; ++chain) {
        now[chain] = scratch.u + (progress_[chain].first_row + step) * scratch.stride;
        if (step == 0) std::fill_n(now[chain], padded, T{1});
      }
      if (step > 0) multiply_rows(before, running, model_.moves, model_.tags, now);

      for (int chain = 0; chain < running; ++chain) {
        const int64_t row = progress_[chain].first_row + step;
        const Rescaling<T> rescaling = rescaling_for<T>(splat(step == 0 ? T{1} : scratch.sums[row - 1]));
        progress_[chain].exponents += hn::GetLane(rescaling.exponent);
        const T* const e = scratch.e_then_r + row * scratch.stride;
        T* const u = now[chain];
        V sum = splat(T{0});
        for (int at = 0; at < padded; at += kL) {
          const V arriving = load(u + at) * rescaling.factor;
          least = hn::Min(least, arriving);
          const V state = hn::Max(arriving, splat(Guard<T>::kFloor)) * load(e + at);
          store(state, u + at);
          sum += state;
        }
        scratch.sums[row] = sum_of(sum);
        if (HWY_UNLIKELY(std::isnan(scratch.sums[row]))) {
          chains_[chain].stands = false;
          any_spoilt_ = true;
        }
        before[chain] = u;
      }
      while (running > 0 && chains_[running - 1].steps == step + 1) {
        const Progress& progress = progress_[--running];
        chains_[running].log_partition =
            log_partition_from(progress.shifts, progress.exponents, scratch.sums[progress.first_row + step]);
      }
    }
    // The chains share `least`, so one's NaN could have hidden what another raised.
    return any_spoilt_ || !hn::AllFalse(kTag<T>, least < splat(Guard<T>::kFloor));
  }

  // Leaves r in place of e, and each u times its chain's share of the counts.
  template <bool kGuarded>
  HWY_NOINLINE void backward(double unit) {
    const Scratch scratch = scratch_;
    const T* after[kMostGroupSize];
    T* products[kMostGroupSize];
    T shares[kMostGroupSize];
    int running = 0;
    for (int64_t step = chains_[0].steps - 1; step >= 0; --step) {
      if (running > 0) multiply_rows(after, running, model_.reversed_moves, model_.tags, products);
      for (; running < count_ && chains_[running].steps > step; ++running) {
        products[running] = scratch.products + running * scratch.stride;
        std::fill_n(products[running], model_.padded_tags, T{1});
        progress_[running].correction = 1 / scratch.sums[progress_[running].first_row + step];
        shares[running] = static_cast<T>(chains_[running].weight / unit);
      }
      for (int chain = 0; chain < running; ++chain)
        after[chain] = step_back<kGuarded>(scratch, chain, step, products[chain], shares[chain]);
    }
    for (int chain = 0; chain < count_; ++chain)
      chains_[chain].stands &= progress_[chain].raised_mass <= Guard<T>::kMostRaisedMass;
  }

  template <bool kGuarded>
  HWY_INLINE const T* step_back(const Scratch& scratch, int index, int64_t step, const T* product, T share) {
    const Chain<T>& chain = chains_[index];
    Progress& progress = progress_[index];
    const int tags = model_.tags;
    const int64_t row = progress.first_row + step;
    T* const r = scratch.e_then_r + row * scratch.stride;
    T* const u = scratch.u + row * scratch.stride;
    T* const marginals = chain.marginals ? chain.marginals + step * tags : nullptr;
    const V factor = rescaling_for<T>(splat(scratch.sums[step == 0 ? row : row - 1])).factor;
    const V correction = splat(progress.correction);
    const V weight = splat(chain.weight);
    V total = splat(T{0});
    V raised_mass = splat(T{0});
    for (int at = 0; at < tags; at += kL) {
      const V b = load(product + at) * correction;
      const V e = load(r + at);
      const V state = load(u + at);
      const V marginal = state * b;
      total += marginal;
      if constexpr (kGuarded) raised_mass += hn::IfThenElseZero(state <= e * splat(Guard<T>::kFloor), marginal);
      store(e * b * factor, r + at);
      store(state * splat(share), u + at);
      if (marginals) store_up_to(marginal * weight, tags - at, marginals + at);
    }
    progress.correction = 1 / greater(sum_of(total), Guard<T>::kLeastMarginalSum);
    if constexpr (kGuarded) progress.raised_mass += sum_of(raised_mass);
    return r;
  }

  // One product serves all chains, once each pair of rows that is no move has a zero on both sides.
  void count(MoveCounts counts) const {
    const int64_t stride = scratch_.stride;
    for (int chain = 0; chain < count_; ++chain) {
      const int64_t steps = chains_[chain].steps;
      const int64_t cleared = chains_[chain].stands ? 1 : steps;
      std::fill_n(scratch_.e_then_r + progress_[chain].first_row * stride, cleared * stride, T{0});
      std::fill_n(scratch_.u + (progress_[chain].first_row + steps - cleared) * stride, cleared * stride, T{0});
    }
    count_moves(model_, scratch_.u, scratch_.e_then_r + stride, stride, steps_ - 1, counts);
  }

  const ScaledModel<T>& model_;
  std::span<Chain<T>> chains_;
  int count_;
  Progress progress_[kMostGroupSize];
  int64_t steps_;
  Scratch scratch_;
  bool any_spoilt_ = false;
};

OPDOCK_KERNELS_END

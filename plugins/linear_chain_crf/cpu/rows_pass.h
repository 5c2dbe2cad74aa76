// The scaled method, with tags in the lanes. The chains come longest first, and go in step, so
// that each step is one matrix product. Only chains with narrow rows go one at a time.
#pragma once

#include <utility>

#include "cpu/narrow_sweeps.h"
#include "cpu/rows_counts.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class RowsPass {
 public:
  struct Scratch : ChainRows<T> {
    Scratch(int tags, int64_t steps, Arena& arena)
        : ChainRows<T>{row_stride_for<T>(tags), arena.take<T>(steps, row_stride_for<T>(tags)),
                       arena.take<T>(steps * row_stride_for<T>(tags) + RowsCounter<T>::kMostHeight),
                       arena.take<T>(steps)},
          products(arena.take<T>(kMostGroupSize, this->stride)),
          block(arena.take<T>(RowsCounter<T>::block_elements(tags, steps))) {}

    T* products;
    T* block;
  };

  RowsPass(const ScaledModel<T>& model, std::span<Chain<T>> chains, Arena arena)
      : model_(model),
        chains_(chains),
        count_(static_cast<int>(chains.size())),
        steps_(number_rows()),
        scratch_(model.tags, steps_, arena) {}

  void run(MoveCounts counts) {
    const int vectors = model_.padded_tags / kL;
    if (is_narrow(vectors, chains_.size())) {
      with_size<kMostVectorsAlone>(vectors, [&](auto size) {
        for (int chain = 0; chain < count_; ++chain)
          NarrowSweeps<T, size()>::run(model_, chains_[chain], scratch_.from(progress_[chain].first_row),
                                       counts.share_of(chains_[chain]));
      });
    } else {
      sweep_in_step(counts);
    }
    if (chains_[0].marginals && counts.sums && any_passes()) count(counts);
  }

 private:
  using V = Vec<T>;
  static constexpr int kL = kLanes<T>;

  struct Progress {
    int64_t first_row = 0;
    double peaks = 0;
    double exponents = 0;
    T correction = 0;
    T raised_mass = 0;
  };

  bool any_passes() const { return std::ranges::any_of(chains_, &Chain<T>::passed_guard); }

  int64_t number_rows() {
    int64_t rows = 0;
    for (int chain = 0; chain < count_; ++chain)
      progress_[chain].first_row = std::exchange(rows, rows + chains_[chain].steps);
    return rows;
  }

  void sweep_in_step(MoveCounts counts) {
    for (int chain = 0; chain < count_; ++chain) exponentiate(chain);
    const bool raised = forward();
    if (!any_passes()) return;
    if (raised) {
      backward<true>(counts);
    } else if (chains_[0].marginals) {
      backward<false>(counts);
    }
  }

  HWY_NOINLINE void exponentiate(int index) {
    const ChainRows<T> rows = scratch_.from(progress_[index].first_row);
    RowExponentials<T> exponentials(model_, chains_[index]);
    const int64_t steps = chains_[index].steps;
    for (int64_t step = 0; step <= steps; ++step) {
      if (step < steps) exponentials.centre(step, rows.from(step).exps);
      if (step > 0) exponentials.exponentiate(step - 1, rows.from(step - 1).exps);
    }
    progress_[index].peaks = exponentials.peaks();
    chains_[index].passed_guard = true;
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
        now[chain] = scratch.alphas + (progress_[chain].first_row + step) * scratch.stride;
        if (step == 0) std::fill_n(now[chain], padded, T{1});
      }
      if (step > 0) multiply_rows<SumProduct<T>>(before, running, model_.moves, model_.tags, step, now);

      for (int chain = 0; chain < running; ++chain) {
        const int64_t row = progress_[chain].first_row + step;
        const Rescaling<T> rescaling = rescaling_for<T>(splat(step == 0 ? T{1} : scratch.sums[row - 1]));
        progress_[chain].exponents += hn::GetLane(rescaling.exponent);
        const T* const exps = scratch.exps + row * scratch.stride;
        T* const alpha = now[chain];
        V sum = splat(T{0});
        for (int at = 0; at < padded; at += kL) {
          const V state = next_alpha<T>(load(alpha + at) * rescaling.factor, load(exps + at), least);
          store(state, alpha + at);
          sum += state;
        }
        scratch.sums[row] = sum_of(sum);
        chains_[chain].passed_guard &= scratch.sums[row] >= Guard<T>::kFloor;  // A NaN fails this too.
        before[chain] = alpha;
      }
      while (running > 0 && chains_[running - 1].steps == step + 1) {
        const Progress& progress = progress_[--running];
        chains_[running].log_partition =
            log_partition_from(progress.peaks, progress.exponents, scratch.sums[progress.first_row + step]);
      }
    }
    // The chains share `least`, so one's NaN could have hidden what another raised.
    return !std::ranges::all_of(chains_, &Chain<T>::passed_guard) ||
           !hn::AllFalse(kTag<T>, least < splat(Guard<T>::kFloor));
  }

  template <bool kGuarded>
  HWY_NOINLINE void backward(MoveCounts counts) {
    const Scratch scratch = scratch_;
    const T* after[kMostGroupSize];
    T* products[kMostGroupSize];
    T shares[kMostGroupSize];
    int running = 0;
    for (int64_t step = chains_[0].steps - 1; step >= 0; --step) {
      if (running > 0) multiply_rows<SumProduct<T>>(after, running, model_.reversed_moves, model_.tags, step, products);
      for (; running < count_ && chains_[running].steps > step; ++running) {
        products[running] = scratch.products + running * scratch.stride;
        std::fill_n(products[running], model_.padded_tags, T{1});
        progress_[running].correction = 1 / scratch.sums[progress_[running].first_row + step];
        shares[running] = counts.share_of(chains_[running]);
      }
      for (int chain = 0; chain < running; ++chain)
        after[chain] = step_back<kGuarded>(scratch, chain, step, products[chain], shares[chain]);
    }
    for (int chain = 0; chain < count_; ++chain)
      chains_[chain].passed_guard &= progress_[chain].raised_mass <= Guard<T>::kMostRaisedMass;
  }

  template <bool kGuarded>
  HWY_INLINE const T* step_back(const Scratch& scratch, int index, int64_t step, const T* product, T share) {
    Progress& progress = progress_[index];
    const int tags = model_.tags;
    StepBack<T, kGuarded> back(chains_[index], scratch.from(progress.first_row), tags, step, share);
    const V correction = splat(progress.correction);
    V raised_mass = splat(T{0});
    for (int at = 0; at < tags; at += kL) back.take(at, load(product + at) * correction, raised_mass);
    progress.correction = hn::GetLane(back.correction());
    if constexpr (kGuarded) progress.raised_mass += sum_of(raised_mass);
    return back.onward();
  }

  // One product serves all chains, once each pair of rows that is no move has a zero on both sides.
  void count(MoveCounts counts) const {
    const int64_t stride = scratch_.stride;
    for (int chain = 0; chain < count_; ++chain) {
      const int64_t steps = chains_[chain].steps;
      const int64_t cleared = chains_[chain].passed_guard ? 1 : steps;
      std::fill_n(scratch_.exps + progress_[chain].first_row * stride, cleared * stride, T{0});
      std::fill_n(scratch_.alphas + (progress_[chain].first_row + steps - cleared) * stride, cleared * stride, T{0});
    }
    RowsCounter<T>(model_, stride, scratch_.block, counts).add(scratch_.alphas, scratch_.exps + stride, steps_ - 1);
  }

  const ScaledModel<T>& model_;
  std::span<Chain<T>> chains_;
  int count_;
  Progress progress_[kMostGroupSize];
  int64_t steps_;
  Scratch scratch_;
};

OPDOCK_KERNELS_END

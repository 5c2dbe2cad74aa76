// The scaled forward-backward of scaling.h, with one sequence in each lane.
//
// The chains come longest first, so the lanes still running are always the first ones. A lane that has ended runs on
// with scores of 0, which shift nothing, and its r is 0.
#pragma once

#include <opdock/sdk/cpu/transpose.h>

#include "cpu/coming_rows.h"
#include "cpu/lanes_products.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class LanesPass {
 public:
  using PerLane = std::array<double, kLanes<T>>;

  struct Scratch {
    Scratch(int tags, int64_t longest, Arena& arena)
        : e_then_r(take_rows(tags, longest, arena)),
          u(take_rows(tags, longest, arena)),
          marginals(take_rows(tags, longest, arena)),
          sums(arena.take<T>(longest, kLanes<T>)) {}

    static T* take_rows(int tags, int64_t longest, Arena& arena) {
      return arena.take<T>(longest * tags + Transposer<T>::kSide, kLanes<T>);
    }

    T* e_then_r;
    T* u;
    T* marginals;
    T* sums;
  };

  LanesPass(const ScaledModel<T>& model, std::span<Chain<T>> chains, Arena arena)
      : model_(model),
        chains_(chains),
        longest_(chains[0].steps),
        row_(model.tags * kLanes<T>),
        scratch_(model.tags, longest_, arena),
        multiply_(model.tags) {
    Run<const T> scores[kLanes<T>];
    for (size_t lane = 0; lane < chains_.size(); ++lane) {
      scores[lane] = {chains_[lane].scores, chains_[lane].steps * model_.tags};
      chains_[lane].stands = true;
    }
    Transposer<T>::into_lanes(scores, longest_ * model_.tags, scratch_.e_then_r);
  }

  /// Forward fetches the rows that the marginals will go to, and backward the next group's scores, if there are any.
  void run(LanesCounter<T>& counter, const ComingRows& next_scores) {
    exponentiate(0, longest_);
    const bool raised = forward(next_scores.empty() ? next_scores : coming_marginals());
    const bool with_marginals = chains_[0].marginals != nullptr;
    if (raised || with_marginals) backward(raised, counter, next_scores);
    if (with_marginals) deliver(counter, 0, longest_, [&](size_t lane) { return chains_[lane].stands; });
  }

  // The stages of run(), for pieces_pass.h.

  /// Returns the shifts of all the steps that it has been given.
  HWY_NOINLINE PerLane exponentiate(int64_t first, int64_t end) {
    const int row = row_;
    V lowest_peak = splat(T{0});
    size_t running = going_on(first - 1, chains_.size());
    T* scores = scratch_.e_then_r + first * row;
    // A step's exponentials follow the next step's maxima, so that those long chains of comparisons have work beside
    // them.
    const auto finish = [row](T * biased, V biased_peak) __attribute__((always_inline)) {
      for (int at = 0; at < row; at += kL) store(bounded_exp(load(biased + at) - biased_peak), biased + at);
    };
    V earlier_peak = splat(T{0});
    for (int64_t step = first; step < end; ++step, scores += row) {
      V peak = load(scores);
      for (int at = kL; at < row; at += kL) peak = hn::Max(peak, load(scores + at));
      const T* const bias = step == 0 ? model_.start_bias : model_.move_bias;
      const size_t next = going_on(step, running);
      const V biased_peak = next == running ? add_biases<false>(scores, peak, bias, Mask())
                                            : add_biases<true>(scores, peak, bias, lanes_between(next, running));
      running = next;
      if (step > first) finish(scores - row, earlier_peak);
      earlier_peak = biased_peak;
      lowest_peak = hn::Min(lowest_peak, biased_peak);
      add_lanes_to<T>(peak, shifts_.data());
      add_lanes_to<T>(biased_peak, shifts_.data());
    }
    if (end > first) finish(scores - row, earlier_peak);
    fall_where(lowest_peak < splat(Guard<T>::kLowestStep));
    return shifts_;
  }

  /// Returns whether any state was raised to the floor.
  HWY_NOINLINE bool forward(ComingRows coming) {
    const int row = row_;
    const T* e = scratch_.e_then_r;
    T* u = scratch_.u;
    HWY_ALIGN double exponents[kL] = {};
    V least = splat(T{1});
    V sum_of_sums = splat(T{0});  // A NaN anywhere stays in it.
    V sum = splat(T{0});
    for (int at = 0; at < row; at += kL) {
      store(load(e + at), u + at);
      sum += load(e + at);
    }
    size_t running = chains_.size();
    for (int64_t step = 0;; ++step) {
      T* const sums = scratch_.sums + step * kL;
      coming.fetch_next();
      store(sum, sums);
      sum_of_sums += sum;
      for (const size_t next = going_on(step, running); running > next;) {
        Chain<T>& chain = chains_[--running];
        chain.log_partition = log_partition_from(shifts_[running] + model_.peaks.removed_from(chain.steps),
                                                 exponents[running], sums[running]);
      }
      if (running == 0) break;

      const Rescaling<T> rescaling = rescaling_for<T>(sum);
      add_lanes_to<T>(rescaling.exponent, exponents);
      multiply_(u, model_.moves, u + row);
      u += row;
      e += row;
      sum = splat(T{0});
      for (int at = 0; at < row; at += kL) {
        const V state = next_state<T>(load(u + at) * rescaling.factor, load(e + at), least);
        store(state, u + at);
        sum += state;
      }
    }
    const Mask spoilt = hn::Not(sum_of_sums == sum_of_sums);
    fall_where(spoilt);
    return !hn::AllFalse(kTag<T>, least < splat(Guard<T>::kFloor));
  }

  /// The logarithm of each lane's forward mass after `steps`, from the shifts of those steps.
  PerLane log_masses(int64_t steps, PerLane shifts) const {
    HWY_ALIGN double exponents[kL] = {};
    for (int64_t step = 0; step + 1 < steps; ++step)
      add_lanes_to<T>(rescaling_for<T>(load(scratch_.sums + step * kL)).exponent, exponents);
    const double removed = model_.peaks.removed_from(steps) - model_.peaks.end;
    for (int lane = 0; lane < kL; ++lane)
      shifts[lane] =
          log_partition_from(shifts[lane] + removed, exponents[lane], scratch_.sums[(steps - 1) * kL + lane]);
    return shifts;
  }

  /// Returns the marginals' sum over the raised states of all chains.
  T backward(bool raised, const LanesCounter<T>& counter, const ComingRows& coming) {
    return raised ? sweep_back<true>(counter, coming) : sweep_back<false>(counter, coming);
  }

  /// Writes the marginals of these steps, and counts the moves into them, for the lanes that `is_kept` accepts.
  template <class IsKept>
  void deliver(LanesCounter<T>& counter, int64_t first, int64_t end, const IsKept& is_kept) {
    const int64_t tags = model_.tags;
    const int64_t first_move = greater<int64_t>(first, 1);
    end = lesser(end, longest_);
    T* const before = scratch_.u + (first_move - 1) * row_;
    T* const after = scratch_.e_then_r + first_move * row_;
    Run<T> marginals[kL];
    for (size_t lane = 0; lane < chains_.size(); ++lane) {
      if (is_kept(lane)) {
        marginals[lane] = {chains_[lane].marginals + first * tags, (lesser(end, chains_[lane].steps) - first) * tags};
        continue;
      }
      for (int64_t at = 0; at < (end - first_move) * tags; ++at) before[at * kL + lane] = after[at * kL + lane] = 0;
    }
    Transposer<T>::out_of_lanes(scratch_.marginals + first * row_, (end - first) * tags, marginals);
    if (counter.is_wanted()) counter.add(before, after, end - first_move);
  }

  ComingRows coming_marginals() const {
    ComingRows coming(model_.tags * int64_t{sizeof(T)});
    for (const Chain<T>& chain : chains_) {
      if (chain.marginals) coming.add(chain.marginals, chain.steps);
    }
    return coming;
  }

  const T* u(int64_t step) const { return scratch_.u + step * row_; }
  const T* r(int64_t step) const { return scratch_.e_then_r + step * row_; }

 private:
  using V = Vec<T>;
  using Mask = hn::Mask<hn::ScalableTag<T>>;
  static constexpr int kL = kLanes<T>;

  // How many chains go on after `step`, given how many reached it.
  size_t going_on(int64_t step, size_t running) const {
    while (running > 0 && chains_[running - 1].steps <= step + 1) --running;
    return running;
  }
  static Mask lanes_between(size_t first, size_t end) {
    return hn::AndNot(hn::FirstN(kTag<T>, first), hn::FirstN(kTag<T>, end));
  }

  void fall_where(Mask failed) {
    HWY_ALIGN T flags[kL];
    store(hn::IfThenElseZero(failed, splat(T{1})), flags);
    for (size_t lane = 0; lane < chains_.size(); ++lane) chains_[lane].stands &= flags[lane] == 0;
  }

  template <bool kAnyEnds>
  HWY_INLINE V add_biases(T* scores, V peak, const T* bias, Mask ending) const {
    V biased_peak = splat(-kInfinity<T>);
    for (int tag = 0; tag < model_.tags; ++tag, scores += kL) {
      V biased = load(scores) - peak + splat(bias[tag]);
      if constexpr (kAnyEnds) biased += hn::IfThenElseZero(ending, splat(model_.end_bias[tag]));
      store(biased, scores);
      biased_peak = hn::Max(biased_peak, biased);
    }
    return biased_peak;
  }

  // Leaves r in place of e, and each u times its chain's share of the counts.
  template <bool kGuarded>
  HWY_NOINLINE T sweep_back(const LanesCounter<T>& counter, ComingRows coming) {
    HWY_ALIGN T weights[kL] = {};
    HWY_ALIGN T shares[kL] = {};
    for (size_t lane = 0; lane < chains_.size(); ++lane) {
      weights[lane] = chains_[lane].weight;
      shares[lane] = counter.share_of(chains_[lane].weight);
    }
    const int row = row_;
    const V weight = load(weights);
    const V share = load(shares);
    V raised_mass = splat(T{0});
    V correction = splat(T{0});
    size_t running = 0;
    for (int64_t step = longest_ - 1; step >= 0; --step) {
      coming.fetch_next();
      T* const r = scratch_.e_then_r + step * row;
      T* const u = scratch_.u + step * row;
      T* const marginals = scratch_.marginals + step * row;
      running == 0 ? static_cast<void>(std::fill_n(marginals, row, T{0}))
                   : multiply_(r + row, model_.reversed_moves, marginals);

      const size_t later = running;
      while (running < chains_.size() && chains_[running].steps > step) ++running;
      V seed = splat(T{0});
      if (running != later)
        seed = hn::IfThenElseZero(lanes_between(later, running), splat(T{1}) / load(scratch_.sums + step * kL));
      const V factor = rescaling_for<T>(load(scratch_.sums + greater<int64_t>(step - 1, 0) * kL)).factor;

      V total = splat(T{0});
      for (int at = 0; at < row; at += kL) {
        const V b = hn::MulAdd(load(marginals + at), correction, seed);
        const V e = load(r + at);
        const V state = load(u + at);
        const V marginal = state * b;
        total += marginal;
        if constexpr (kGuarded) raised_mass += hn::IfThenElseZero(state <= e * splat(Guard<T>::kFloor), marginal);
        store(e * b * factor, r + at);
        store(state * share, u + at);
        store(marginal * weight, marginals + at);
      }
      correction = drift_correction<T>(total);
    }
    fall_where(hn::Not(raised_mass <= splat(Guard<T>::kMostRaisedMass)));
    return sum_of(raised_mass);
  }

  const ScaledModel<T>& model_;
  std::span<Chain<T>> chains_;
  int64_t longest_;
  int row_;
  Scratch scratch_;
  LanesProduct<T> multiply_;
  PerLane shifts_{};
};

OPDOCK_KERNELS_END

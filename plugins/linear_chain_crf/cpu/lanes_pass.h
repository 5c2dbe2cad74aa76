// The scaled method, with a chain in each lane.
//
// The chains come longest first, so the lanes still running are always the first ones. A lane that has ended runs on
// with scores of 0, and its beta is 0.
#pragma once

#include <opdock/sdk/cpu/transpose.h>

#include "cpu/coming_rows.h"
#include "cpu/lanes_counter.h"
#include "cpu/lanes_product.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class LanesPass {
 public:
  using PerLane = std::array<double, kLanes<T>>;

  struct Scratch {
    Scratch(int tags, int64_t longest, Arena& arena)
        : exps(take_rows(tags, longest, arena)),
          alphas(take_rows(tags, longest, arena)),
          marginals(take_rows(tags, longest, arena)),
          sums(arena.take<T>(longest, kLanes<T>)) {}

    static T* take_rows(int tags, int64_t longest, Arena& arena) {
      return arena.take<T>(longest * tags + detail::Transposer<T>::kSide, kLanes<T>);
    }

    T* exps;  ///< The scores come before them here, and the onward weights after.
    T* alphas;
    T* marginals;
    T* sums;  ///< Of each step's alpha.
  };

  LanesPass(const ScaledModel<T>& model, std::span<Chain<T>> chains, Arena arena)
      : model_(model),
        chains_(chains),
        longest_(chains[0].steps),
        row_(model.tags * kLanes<T>),
        scratch_(model.tags, longest_, arena) {
    detail::Run<const T> scores[kLanes<T>];
    for (size_t lane = 0; lane < chains_.size(); ++lane) {
      scores[lane] = {chains_[lane].scores, chains_[lane].steps * model_.tags};
      chains_[lane].passed_guard = true;
    }
    detail::Transposer<T>::into_lanes(scores, longest_ * model_.tags, scratch_.exps);
  }

  /// Forward fetches the rows that the marginals will go to, and backward the next group's scores, if there are any.
  void run(LanesCounter<T>& counter, const ComingRows& next_scores) {
    exponentiate(0, longest_);
    const bool raised = forward(next_scores.empty() ? next_scores : coming_marginals());
    const bool with_marginals = chains_[0].marginals != nullptr;
    const auto any_passes = [this] { return std::ranges::any_of(chains_, &Chain<T>::passed_guard); };
    if ((raised || with_marginals) && any_passes()) backward(raised, next_scores);
    if (with_marginals && any_passes())
      write_and_count(counter, 0, longest_, [&](size_t lane) { return chains_[lane].passed_guard; });
  }

  // The stages of run(), which pieces_pass.h calls one by one.

  /// Returns the sum of the peaks of all the steps that it has been given.
  HWY_NOINLINE PerLane exponentiate(int64_t first, int64_t end) {
    if (first == end) return peaks_;
    const int64_t tags = model_.tags;
    T* scores = scratch_.exps + first * row_;
    V peak = load(scores);
    for (int64_t tag = 1; tag < tags; ++tag) peak = hn::Max(peak, load(scores + tag * kL));
    for (int64_t step = first; step < end; ++step, scores += tags * kL) {
      add_lanes_to<T>(peak, peaks_.data());
      const T* const next = step + 1 < end ? scores + tags * kL : scores;
      const auto exponentiate_row = [&](const auto& exp_of) OPDOCK_INLINE_LAMBDA {
        V next_peak = splat(-kInfinity<T>);
        for (int64_t tag = 0; tag < tags; ++tag) {
          next_peak = hn::Max(next_peak, load(next + tag * kL));
          store(exp_of(load(scores + tag * kL) - peak, tag), scores + tag * kL);
        }
        peak = next_peak;
      };
      if (step == 0) {
        const Mask starting = lanes_where(&Chain<T>::has_start);
        exponentiate_row([&](V centred, int64_t tag) OPDOCK_INLINE_LAMBDA {
          return scaled_exp<T>(centred, splat(rounder_for(T{0}))) *
                 hn::IfThenElse(starting, splat(model_.start[tag]), splat(T{1}));
        });
      } else {
        exponentiate_row([rounders = model_.rounders](V centred, int64_t tag)
                             OPDOCK_INLINE_LAMBDA { return scaled_exp<T>(centred, splat(rounders[tag])); });
      }
    }
    return peaks_;
  }

  /// Returns whether any state was raised to the floor.
  bool forward(const ComingRows& coming) {
    weigh_last_steps();
    bool raised = false;
    with_few_tags(model_.tags, [&](auto tags) { raised = sweep_forward<tags()>(coming); });
    conclude_forward();
    return raised;
  }

  /// The logarithm of each lane's summed alpha after `steps`, from the peaks of those steps.
  PerLane log_masses(int64_t steps, PerLane peaks) const {
    PerLane exponents{};
    add_exponents(0, steps - 1, exponents);
    const double removed = model_.peaks.removed_from(steps) - model_.peaks.end;
    for (int lane = 0; lane < kL; ++lane)
      peaks[lane] = log_partition_from(peaks[lane] + removed, exponents[lane], scratch_.sums[(steps - 1) * kL + lane]);
    return peaks;
  }

  /// Returns the marginals' sum over the raised states of all chains.
  T backward(bool raised, const ComingRows& coming) {
    T mass = 0;
    with_few_tags(model_.tags, [&](auto tags) {
      mass = raised ? sweep_back<tags(), true>(coming) : sweep_back<tags(), false>(coming);
    });
    return mass;
  }

  /// Writes the marginals of these steps, and counts the moves into them, for the lanes that `is_kept` accepts.
  template <class IsKept>
  void write_and_count(LanesCounter<T>& counter, int64_t first, int64_t end, const IsKept& is_kept) {
    const int64_t tags = model_.tags;
    end = lesser(end, longest_);
    detail::Run<T> marginals[kL];
    HWY_ALIGN T shares[kL] = {};
    bool all_whole = true;
    for (size_t lane = 0; lane < chains_.size(); ++lane) {
      const Chain<T>& chain = chains_[lane];
      if (is_kept(lane)) {
        marginals[lane] = {chain.marginals + first * tags, (lesser(end, chain.steps) - first) * tags};
        shares[lane] = counter.counts().share_of(chain);
      }
      all_whole &= shares[lane] == 1;
    }
    detail::Transposer<T>::out_of_lanes(scratch_.marginals + first * row_, (end - first) * tags, marginals);
    if (!counter.counts().sums) return;
    first = greater<int64_t>(first, 1);
    if (!all_whole) weigh_moves(first, end, load(shares));
    counter.add(alpha(first - 1), onward(first), end - first);
  }

  ComingRows coming_marginals() const {
    ComingRows coming(model_.tags * int64_t{sizeof(T)});
    for (const Chain<T>& chain : chains_) {
      if (chain.marginals) coming.add(chain.marginals, chain.steps);
    }
    return coming;
  }

  /// Copies a step's alpha, with 0 for each raised state. It must come before the backward sweep.
  void copy_unraised(int64_t step, T* to) const {
    for (int at = 0; at < row_; at += kL) {
      const V state = load(alpha(step) + at);
      store(state - if_raised<T>(state, load(scratch_.exps + step * row_ + at), state), to + at);
    }
  }

  T* alpha(int64_t step) const { return scratch_.alphas + step * row_; }
  T* onward(int64_t step) const { return scratch_.exps + step * row_; }

 private:
  using V = Vec<T>;
  using Mask = hn::Mask<hn::ScalableTag<T>>;
  static constexpr int kL = kLanes<T>;

  // How many chains have this step, given how many had the one after it.
  size_t running_at(int64_t step, size_t running) const {
    while (running < chains_.size() && chains_[running].steps > step) ++running;
    return running;
  }
  static Mask lanes_between(size_t first, size_t end) {
    return hn::AndNot(hn::FirstN(kTag<T>, first), hn::FirstN(kTag<T>, end));
  }

  Mask lanes_where(bool Chain<T>::*holds) const {
    HWY_ALIGN T flags[kL] = {};
    for (size_t lane = 0; lane < chains_.size(); ++lane) flags[lane] = chains_[lane].*holds ? 1 : 0;
    return load(flags) > splat(T{0});
  }

  void fail_guard_where(Mask failed) {
    HWY_ALIGN T flags[kL];
    store(hn::IfThenElseZero(failed, splat(T{1})), flags);
    for (size_t lane = 0; lane < chains_.size(); ++lane) chains_[lane].passed_guard &= flags[lane] == 0;
  }

  // The end scores join the exponentials of each chain's last step.
  void weigh_last_steps() const {
    const Mask with_end = lanes_where(&Chain<T>::has_end);
    for (size_t first = 0, end = 0; first < chains_.size(); first = end) {
      end = running_at(chains_[first].steps - 1, first);
      T* const exps = scratch_.exps + (chains_[first].steps - 1) * row_;
      const Mask ending = hn::And(with_end, lanes_between(first, end));
      for (int tag = 0; tag < model_.tags; ++tag) {
        const V weight = hn::IfThenElse(ending, splat(model_.end[tag]), splat(T{1}));
        store(load(exps + tag * kL) * weight, exps + tag * kL);
      }
    }
  }

  template <int kTags>
  HWY_NOINLINE bool sweep_forward(ComingRows coming) const {
    const LanesProduct<T, SumProduct<T>, kTags> multiply(model_.moves, model_.tags);
    const int64_t row = kTags > 0 ? kTags * kL : row_;
    const T* exps = scratch_.exps;
    T* alpha = scratch_.alphas;
    T* sums = scratch_.sums;
    V sum = splat(T{0});
    for (int at = 0; at < row; at += kL) {
      store(load(exps + at), alpha + at);
      sum += load(exps + at);
    }
    V least = splat(T{1});
    store(sum, sums);
    for (int64_t step = 1; step < longest_; ++step) {
      coming.fetch_next();
      const V factor = rescaling_for<T>(sum).factor;
      const T* const before = std::exchange(alpha, alpha + row);
      exps += row;
      sum = splat(T{0});
      multiply([before](int64_t at) OPDOCK_INLINE_LAMBDA { return load(before + at); },
               [&](int64_t at, V product) OPDOCK_INLINE_LAMBDA {
                 const V state = next_alpha<T>(product * factor, load(exps + at), least);
                 store(state, alpha + at);
                 sum += state;
               });
      store(sum, sums += kL);
    }
    return !hn::AllFalse(kTag<T>, least < splat(Guard<T>::kFloor));
  }

  // Of the rescalings that follow these steps. A run of them sums to a small whole number, which T holds exactly.
  void add_exponents(int64_t first, int64_t end, PerLane& exponents) const {
    constexpr int64_t kRun = 1024;
    for (; first < end; first += kRun) {
      V sum = splat(T{0});
      for (int64_t step = first; step < lesser(end, first + kRun); ++step)
        sum += rescaling_for<T>(load(scratch_.sums + step * kL)).exponent;
      add_lanes_to<T>(sum, exponents.data());
    }
  }

  // Finds each log Z, and tests each step's sum. A NaN fails that test too.
  void conclude_forward() {
    PerLane exponents{};
    int64_t added = 0;
    for (size_t lane = chains_.size(); lane-- > 0;) {
      Chain<T>& chain = chains_[lane];
      add_exponents(std::exchange(added, chain.steps - 1), chain.steps - 1, exponents);
      chain.log_partition = log_partition_from(peaks_[lane] + model_.peaks.removed_from(chain.steps), exponents[lane],
                                               scratch_.sums[added * kL + lane]);
    }
    Mask sound = hn::FirstN(kTag<T>, kL);
    for (int64_t step = 0; step < longest_; ++step)
      sound = hn::And(sound, load(scratch_.sums + step * kL) >= splat(Guard<T>::kFloor));
    fail_guard_where(hn::Not(sound));
  }

  // Leaves the onward weights in place of the exponentials.
  template <int kTags, bool kGuarded>
  HWY_NOINLINE T sweep_back(ComingRows coming) {
    HWY_ALIGN T weights[kL] = {};
    for (size_t lane = 0; lane < chains_.size(); ++lane) weights[lane] = chains_[lane].weight;
    const LanesProduct<T, SumProduct<T>, kTags> multiply(model_.reversed_moves, model_.tags);
    const Scratch scratch = scratch_;
    const int64_t row = kTags > 0 ? kTags * kL : row_;
    V raised_mass = splat(T{0});
    V correction = splat(T{0});
    size_t running = 0;
    for (int64_t step = longest_ - 1; step >= 0; --step) {
      coming.fetch_next();
      T* const exps = scratch.exps + step * row;
      const T* const alpha = scratch.alphas + step * row;
      T* const marginals = scratch.marginals + step * row;
      const size_t later = std::exchange(running, running_at(step, running));
      V last_beta = splat(T{0});
      if (running != later)
        last_beta = hn::IfThenElseZero(lanes_between(later, running), splat(T{1}) / load(scratch.sums + step * kL));
      const V factor = rescaling_for<T>(load(scratch.sums + greater<int64_t>(step - 1, 0) * kL)).factor;

      V total = splat(T{0});
      const auto take = [&](int64_t at, V beta) OPDOCK_INLINE_LAMBDA {
        const V marginal = load(alpha + at) * beta;
        total += marginal;
        if constexpr (kGuarded) raised_mass += if_raised<T>(load(alpha + at), load(exps + at), marginal);
        store(load(exps + at) * factor * beta, exps + at);
        store(marginal * load(weights), marginals + at);
      };
      if (later == 0) {
        for (int at = 0; at < row; at += kL) take(at, last_beta);
      } else {
        multiply([after = exps + row](int64_t at) OPDOCK_INLINE_LAMBDA { return load(after + at); },
                 [&](int64_t at, V product)
                     OPDOCK_INLINE_LAMBDA { take(at, hn::MulAdd(product, correction, last_beta)); });
      }
      correction = drift_correction<T>(total);
    }
    fail_guard_where(hn::Not(raised_mass <= splat(Guard<T>::kMostRaisedMass)));
    return sum_of(raised_mass);
  }

  // A lane with no share may hold junk.
  HWY_NOINLINE void weigh_moves(int64_t first, int64_t end, V shares) const {
    const Mask unused = shares == splat(T{0});
    T* const before = alpha(first - 1);
    T* const after = onward(first);
    for (int64_t at = 0; at < (end - first) * row_; at += kL) {
      store(hn::IfThenZeroElse(unused, load(before + at) * shares), before + at);
      store(hn::IfThenZeroElse(unused, load(after + at)), after + at);
    }
  }

  const ScaledModel<T>& model_;
  std::span<Chain<T>> chains_;
  int64_t longest_;
  int row_;
  Scratch scratch_;
  PerLane peaks_{};
};

OPDOCK_KERNELS_END

// Solves chains by the first of the three methods whose guard they pass.
#pragma once

#include "alone.h"
#include "cpu/extended_pass.h"
#include "cpu/pieces_pass.h"
#include "cpu/rows_pass.h"
#include "log_domain.h"
#include "request.h"

OPDOCK_KERNELS_BEGIN

/// What all tasks of a call share.
template <class T>
struct PosteriorCall {
  const Call& call;
  const Request<T>& request;
  const ScaledModel<T>& scaled_model;
  ExtendedModel<T>& extended_model;
  const typename PiecesPass<T>::Scratch& pieces_scratch;
  double factor;       ///< The reduction's.
  double weight_unit;  ///< See MoveCounts.
  double* totals;      ///< For each sequence: its loss, or its log partition.
};

template <class T>
class ForwardBackward {
 public:
  /// What the methods need for a group, one after another.
  static int64_t lanes_bytes(int tags, int64_t longest) {
    return greater(bytes_for<typename LanesPass<T>::Scratch>(tags, longest), bytes_alone(tags, longest));
  }
  static int64_t rows_bytes(int tags, int64_t steps) {
    return greater(bytes_for<typename RowsPass<T>::Scratch>(tags, steps), bytes_alone(tags, steps));
  }

  ForwardBackward(const PosteriorCall<T>& shared, MoveCounts counts, T* lane_sums)
      : shared_(shared),
        model_(shared.scaled_model),
        transition_(shared.request.transition),
        counts_(counts),
        lanes_counter_(model_, counts, lane_sums) {}

  /// The chains come longest first. One whose gold path is forbidden adds no counts, and its marginals are junk.
  void solve(std::span<Chain<T>> chains, Arrangement arrangement, const ComingRows& next_scores, Arena arena) {
    bool tries_scaled = model_.peaks.usable;
    if (tries_scaled && arrangement == Arrangement::pieces && !chains[0].is_forbidden()) {
      const CutOutcome outcome = solve_in_pieces(chains[0], arena);
      if (outcome == CutOutcome::solved) return count(Method::scaled);
      // Without marginals, pieces cannot judge their raised states, but the uncut chain can.
      tries_scaled = outcome == CutOutcome::joints_differ || !chains[0].marginals;
    }

    Chain<T> open[kMostGroupSize];
    size_t open_count = 0;
    for (Chain<T>& chain : chains) {
      if (chain.labels) chain.gold = gold_score(chain, transition_, model_.tags, 0, chain.steps);
      if (!chain.is_forbidden()) open[open_count++] = chain;
    }
    if (open_count > 0 && tries_scaled) {
      arrangement == Arrangement::lanes
          ? LanesPass<T>(model_, {open, open_count}, arena).run(lanes_counter_, next_scores)
          : RowsPass<T>(model_, {open, open_count}, arena).run(counts_);
    }
    const Chain<T>* solved = open;
    for (Chain<T>& chain : chains) {
      if (chain.is_forbidden()) continue;
      chain = *solved++;
      count(chain.passed_guard ? Method::scaled : solve_alone(chain, arena));
      if (chain.labels && chain.marginals)
        subtract_gold(chain, counts_, model_.tags, model_.padded_tags, 0, chain.steps);
    }
  }

  /// The counts are whole only after this.
  void finish() { lanes_counter_.flush(); }

 private:
  struct LogScratch {
    LogScratch(int tags, int64_t steps, Arena& arena)
        : alphas(arena.take<double>(steps, tags)), rows(arena.take<double>(2, tags)) {}

    double* alphas;
    double* rows;
  };

  struct LogSteps {
    const Chain<T>& chain;
    int tags;
    int64_t count() const { return chain.steps; }
    double score(int64_t step, int tag) const { return chain.scores[step * tags + tag]; }
    void put(int64_t step, int tag, double marginal) const {
      chain.marginals[step * tags + tag] = static_cast<T>(chain.weight * marginal);
    }
  };

  static int64_t bytes_alone(int tags, int64_t steps) {
    return greater(bytes_for<typename ExtendedPass<T>::Scratch>(tags, steps), bytes_for<LogScratch>(tags, steps));
  }

  HWY_NOINLINE CutOutcome solve_in_pieces(Chain<T>& chain, Arena arena) const {
    for (const CutSizes sizes : kForwardBackwardCuts<T>) {
      const Cut<T> cut(chain.steps, sizes);
      if (cut.pieces == 0) break;
      const CutOutcome outcome =
          PiecesPass<T>(shared_.call, model_, transition_, shared_.pieces_scratch, cut, arena).run(chain, counts_);
      if (outcome != CutOutcome::joints_differ) return outcome;
    }
    return CutOutcome::joints_differ;
  }

  HWY_NOINLINE Method solve_alone(Chain<T>& chain, Arena arena) const {
    const int tags = model_.tags;
    if (ExtendedModel<T>& extended = shared_.extended_model; extended.make_ready()) {
      const int vectors = model_.padded_tags / kLanes<T>;
      auto* run = ExtendedPass<T>::run;
      if (vectors <= kMostNarrowVectors)
        with_size<kMostNarrowVectors>(vectors, [&](auto size) { run = ExtendedPass<T, size()>::run; });
      run(extended, tags, chain, counts_, arena);
      if (chain.passed_guard) return Method::extended_range;
    }
    const LogScratch scratch(tags, chain.steps, arena);
    chain.log_partition = LogDomain<Alone, T>{transition_, tags}.posterior(
        LogSteps{chain, tags}, chain.marginals != nullptr, chain.weight, scratch.alphas, scratch.rows, counts_.sums,
        model_.padded_tags);
    return Method::log_domain;
  }

  void count(Method method) const { shared_.request.counters.add_one(method); }

  const PosteriorCall<T>& shared_;
  const ScaledModel<T>& model_;
  Floats<T> transition_;
  MoveCounts counts_;
  LanesCounter<T> lanes_counter_;
};

OPDOCK_KERNELS_END

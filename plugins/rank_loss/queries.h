// query_rank_loss, as every device does it.
//
// Each row meets every row of its query, and keeps only its own share. So each pair is computed twice, but nothing is
// scattered: memory stays O(N), sums have a fixed order, and one long query spreads over any number of threads.
#pragma once

#include <opdock/sdk/real.h>
#include <opdock/sdk/reduction.h>

#include <cmath>

#include "lists.h"

OPDOCK_KERNELS_BEGIN

template <class R>
struct Document {
  R score;
  R relevance;
  R gain;  ///< This and the next are only for NDCG.
  R discount;
};

/// What a pair adds to the first document's loss and slope, before the division by the ideal DCG.
template <class T>
OPDOCK_KERNEL_INLINE Logistic<Real<T>> meet(const Document<Real<T>>& own, const Document<Real<T>>& other,
                                            bool by_ndcg) {
  using R = Real<T>;
  const auto is_better = own.relevance > other.relevance;
  const R size = by_ndcg ? abs((own.gain - other.gain) * (own.discount - other.discount)) : R(1);
  const R weight = select(is_better, size, select(own.relevance < other.relevance, size, 0));
  const R margin = own.score - other.score;
  const Logistic<R> pair = logistic(select(is_better, margin, -margin), R(1));
  return {select(is_better, weighted(weight, pair.loss), 0),
          weighted(weight, select(is_better, pair.slope, -pair.slope))};
}

template <class T>
struct Queries {
  Floats<T> scores;
  Floats<T> relevances;
  Lists lists;
  bool by_ndcg;
  Reduction reduction;
  Floats<T> gradient;
  const T* upstream;
  T* loss;

  // By row.
  T* gains;
  T* discounts;
  double* ideal_parts;
  double* losses;
  double* slopes;
  double* query_losses;

  Queries(const Call& call, Arena& arena)
      : scores(call.input("Score").floats<T>()),
        relevances(call.input("Relevance").floats<T>()),
        lists(call),
        by_ndcg(call.attribute("weighting").string() == "ndcg"),
        reduction(call.attribute("reduction").choice<Reduction>()),
        gradient(call.output_if_any("Score@GRAD").floats<T>()),
        upstream(call.input_if_any("Out@GRAD").data<const T>()),
        loss(call.output("Out").data<T>()),
        gains(arena.take<T>(by_ndcg ? lists.rows : 0)),
        discounts(arena.take<T>(by_ndcg ? lists.rows : 0)),
        ideal_parts(arena.take<double>(by_ndcg ? lists.rows : 0)),
        losses(arena.take<double>(lists.rows)),
        slopes(arena.take<double>(lists.rows)),
        query_losses(arena.take<double>(lists.queries)) {}

  /// A score or relevance. A document that is masked has NaN, which ranks before none and makes no pair.
  OPDOCK_KERNEL_INLINE T key(Floats<T> keys, int64_t row) const { return lists.is_masked(row) ? kNaN<T> : keys[row]; }

  /// From how many rows of its query come before it, by score and by relevance. A tie goes to the earlier row.
  OPDOCK_KERNEL_INLINE void set_ranks(int64_t row, int64_t by_score, int64_t by_relevance) const {
    const auto discount = [](int64_t rank) { return 1 / std::log2(static_cast<double>(rank + 2)); };
    const double gain = lists.is_masked(row) ? 0 : std::exp2(static_cast<double>(relevances[row])) - 1;
    gains[row] = static_cast<T>(gain);
    discounts[row] = static_cast<T>(discount(by_score));
    ideal_parts[row] = gain * discount(by_relevance);
  }

  /// Writes a query's loss and gradient from its rows' parts. `sum` adds up across the threads that share the query.
  template <class Sum>
  OPDOCK_KERNEL_INLINE void finish(int64_t index, int rank, int threads, const Sum& sum) const {
    double total = 0;
    double ideal = 0;
    const int64_t end = lists.end(index);
    for (int64_t row = lists.begin(index) + rank; row < end; row += threads) {
      total += losses[row];
      if (by_ndcg) ideal += ideal_parts[row];
    }
    total = sum(total);
    ideal = sum(ideal);
    if (ideal == 0) ideal = 1;
    if (rank == 0) query_losses[index] = total / ideal;
    if (rank == 0 && loss && reduction == Reduction::none) loss[index] = static_cast<T>(total / ideal);
    if (!gradient) return;
    const double weight =
        upstream[reduction == Reduction::none ? index : 0] * reduction_factor(reduction, lists.queries) / ideal;
    for (int64_t row = lists.begin(index) + rank; row < lists.begin(index + 1); row += threads)
      gradient.set(row, row < end && !lists.is_masked(row) ? static_cast<T>(weight * slopes[row]) : 0);
  }
};

OPDOCK_KERNELS_END

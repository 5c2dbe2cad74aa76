// A warp for each row, and then one for each query.
#include <opdock/sdk/cuda/offsets.h>
#include <opdock/sdk/cuda/team.h>

#include "queries.h"

OPDOCK_KERNELS_BEGIN

__global__ void find_bad_lengths(Lists lists, unsigned* bad_lists, opdock_fault* record) {
  for (int64_t query = thread_in_grid(); query < lists.queries; query += threads_in_grid()) {
    if (!lists.has_bad_length(query)) continue;
    raise(record, lists.length_fault(query));
    atomicExch(bad_lists, 1U);
  }
}

template <class T>
__global__ void rank_rows(Queries<T> job, const unsigned* bad_lists) {
  const int64_t row = Warp::index();
  if (row >= job.lists.rows || *bad_lists != 0) return;
  const int64_t index = job.lists.query_of(row);
  const int64_t end = job.lists.end(index);
  if (row >= end) return;
  const auto rank_by = [&](Floats<T> keys) {
    const T own = job.key(keys, row);
    int64_t before = 0;
    for (int64_t other = job.lists.begin(index) + Warp::rank(); other < end; other += kWarpSize) {
      const T key = job.key(keys, other);
      before += (other < row ? key >= own : key > own) ? 1 : 0;
    }
    return Warp::sum(before);
  };
  const int64_t by_score = rank_by(job.scores);
  const int64_t by_relevance = rank_by(job.relevances);
  if (Warp::rank() == 0) job.set_ranks(row, by_score, by_relevance);
}

template <class T>
__global__ void meet_rows(Queries<T> job, const unsigned* bad_lists) {
  const int64_t row = Warp::index();
  if (row >= job.lists.rows) return;
  if (*bad_lists != 0) {
    if (job.gradient && Warp::rank() == 0) job.gradient.set(row, kNaN<T>);
    return;
  }
  const auto document = [&](int64_t at) {
    using R = Real<T>;
    return Document<R>{R::of(job.scores[at]), R::of(job.key(job.relevances, at)),
                       R::of(job.by_ndcg ? job.gains[at] : 0), R::of(job.by_ndcg ? job.discounts[at] : 0)};
  };
  const int64_t index = job.lists.query_of(row);
  const int64_t end = job.lists.end(index);
  if (row >= end) return;
  const Document<Real<T>> own = document(row);
  double loss = 0;
  double slope = 0;
  for (int64_t other = job.lists.begin(index) + Warp::rank(); other < end; other += kWarpSize) {
    const Logistic<Real<T>> part = meet(own, document(other), job.by_ndcg);
    loss += part.loss.raw;
    slope += part.slope.raw;
  }
  loss = Warp::sum(loss);
  slope = Warp::sum(slope);
  if (Warp::rank() != 0) return;
  job.losses[row] = loss;
  job.slopes[row] = slope;
}

template <class T>
__global__ void finish_queries(Queries<T> job, const unsigned* bad_lists) {
  const int64_t index = Warp::index();
  if (index >= job.lists.queries) return;
  if (*bad_lists == 0) return job.finish(index, Warp::rank(), kWarpSize, [](double part) { return Warp::sum(part); });
  if (Warp::rank() != 0) return;
  job.query_losses[index] = kNaN<double>;
  if (job.loss && job.reduction == Reduction::none) job.loss[index] = kNaN<T>;
}

template <class T>
class QueryRankLoss {
 public:
  QueryRankLoss(const Call& call, Arena& arena) : call_(call), job_(call, arena), bad_lists_(arena.take<unsigned>(1)) {}

  void run() const {
    const int64_t queries = job_.lists.queries;
    fill_bytes(call_, bad_lists_, 1, 0);
    check_offsets(call_, job_.lists.offsets, bad_lists_);
    if (job_.lists.lengths)
      launch<find_bad_lengths>(call_, striding_grid(queries), job_.lists, bad_lists_, call_.fault());
    if (job_.by_ndcg) launch<rank_rows<T>>(call_, warp_grid(job_.lists.rows), job_, bad_lists_);
    launch<meet_rows<T>>(call_, warp_grid(job_.lists.rows), job_, bad_lists_);
    launch<finish_queries<T>>(call_, warp_grid(queries), job_, bad_lists_);
    if (!job_.loss || job_.reduction == Reduction::none) return;
    launch<write_total<T>>(call_, {1, kBlockThreads}, job_.query_losses, queries,
                           reduction_factor(job_.reduction, queries), job_.loss);
  }

 private:
  const Call& call_;
  Queries<T> job_;
  unsigned* bad_lists_;
};

const Registration kQueryRankLoss(kernels<QueryRankLoss>("query_rank_loss"),
                                  gradient_kernels<QueryRankLoss>("query_rank_loss"));

OPDOCK_KERNELS_END

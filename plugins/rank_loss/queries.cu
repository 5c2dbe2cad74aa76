// A warp for each row, and then one for each query.
#include <opdock/sdk/cuda/offsets.h>
#include <opdock/sdk/cuda/team.h>

#include "queries.h"

OPDOCK_KERNELS_BEGIN

template <class T>
__global__ void rank_rows(Queries<T> job, const unsigned* bad_offsets) {
  const int64_t row = Warp::index();
  if (row >= job.offsets.rows || *bad_offsets != 0) return;
  const int64_t index = job.offsets.run_of(row);
  const auto rank_by = [&](Floats<T> keys) {
    const T own = keys[row];
    int64_t before = 0;
    for (int64_t other = job.offsets[index] + Warp::rank(); other < job.offsets[index + 1]; other += kWarpSize) {
      before += (other < row ? keys[other] >= own : keys[other] > own) ? 1 : 0;
    }
    return Warp::sum(before);
  };
  const int64_t by_score = rank_by(job.scores);
  const int64_t by_relevance = rank_by(job.relevances);
  if (Warp::rank() == 0) job.set_ranks(row, by_score, by_relevance);
}

template <class T>
__global__ void meet_rows(Queries<T> job, const unsigned* bad_offsets) {
  const int64_t row = Warp::index();
  if (row >= job.offsets.rows) return;
  if (*bad_offsets != 0) {
    if (job.gradient && Warp::rank() == 0) job.gradient.set(row, kNaN<T>);
    return;
  }
  const auto document = [&](int64_t at) {
    using R = Real<T>;
    return Document<R>{R::of(job.scores[at]), R::of(job.relevances[at]), R::of(job.by_ndcg ? job.gains[at] : 0),
                       R::of(job.by_ndcg ? job.discounts[at] : 0)};
  };
  const int64_t index = job.offsets.run_of(row);
  const Document<Real<T>> own = document(row);
  double loss = 0;
  double slope = 0;
  for (int64_t other = job.offsets[index] + Warp::rank(); other < job.offsets[index + 1]; other += kWarpSize) {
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
__global__ void finish_queries(Queries<T> job, const unsigned* bad_offsets) {
  const int64_t index = Warp::index();
  if (index >= job.offsets.runs) return;
  if (*bad_offsets == 0) return job.finish(index, Warp::rank(), kWarpSize, [](double part) { return Warp::sum(part); });
  if (Warp::rank() != 0) return;
  job.query_losses[index] = kNaN<double>;
  if (job.loss && job.reduction == Reduction::none) job.loss[index] = kNaN<T>;
}

template <class T>
class QueryRankLoss {
 public:
  QueryRankLoss(const Call& call, Arena& arena)
      : call_(call), job_(call, arena), bad_offsets_(arena.take<unsigned>(1)) {}

  void run() const {
    const int64_t queries = job_.offsets.runs;
    fill_bytes(call_, bad_offsets_, 1, 0);
    check_offsets(call_, job_.offsets, bad_offsets_);
    if (job_.by_ndcg) launch<rank_rows<T>>(call_, warp_grid(job_.offsets.rows), job_, bad_offsets_);
    launch<meet_rows<T>>(call_, warp_grid(job_.offsets.rows), job_, bad_offsets_);
    launch<finish_queries<T>>(call_, warp_grid(queries), job_, bad_offsets_);
    if (!job_.loss || job_.reduction == Reduction::none) return;
    launch<write_total<T>>(call_, {1, kBlockThreads}, job_.query_losses, queries,
                           reduction_factor(job_.reduction, queries), job_.loss);
  }

 private:
  const Call& call_;
  Queries<T> job_;
  unsigned* bad_offsets_;
};

const Registration kQueryRankLoss(kernels<QueryRankLoss>("query_rank_loss"),
                                  gradient_kernels<QueryRankLoss>("query_rank_loss"));

OPDOCK_KERNELS_END

#include <opdock/sdk/cpu/convert.h>

#include <functional>
#include <numeric>

#include "queries.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class QueryRankLoss {
 public:
  QueryRankLoss(const Call& call, Arena& arena)
      : call_(call),
        job_(call, arena),
        rows_(job_.lists.rows),
        score_buffer_(take_buffer(job_.scores, arena)),
        relevance_buffer_(take_buffer(job_.relevances, arena)) {}

  void run() {
    job_.lists.require_good();
    scores_ = read_keys(job_.scores, score_buffer_);
    relevances_ = read_keys(job_.relevances, relevance_buffer_);
    if (job_.by_ndcg) {
      for_each_row([&](int64_t row, int64_t begin, int64_t end) {
        job_.set_ranks(row, rank_of(scores_, row, begin, end), rank_of(relevances_, row, begin, end));
      });
    }
    for_each_row([&](int64_t row, int64_t begin, int64_t end) { meet_all(row, begin, end); });
    if (call_.is_cancelled()) return;
    for (int64_t index = 0; index < job_.lists.queries; ++index) job_.finish(index, 0, 1, std::identity());
    if (!job_.loss || job_.reduction == Reduction::none) return;
    const double total = std::accumulate(job_.query_losses, job_.query_losses + job_.lists.queries, 0.0);
    *job_.loss = static_cast<T>(total * reduction_factor(job_.reduction, job_.lists.queries));
  }

 private:
  using R = Real<T>;

  // Every row is read once for each row of its query, so it is worth widening and masking first.
  T* take_buffer(Floats<T> input, Arena& arena) const {
    return arena.take<T>(input.is_native() && !call_.input("Mask") ? 0 : rows_);
  }
  const T* read_keys(Floats<T> keys, T* buffer) const {
    if (!job_.lists.mask) return readable(keys, 0, rows_, buffer);
    for (int64_t row = 0; row < rows_; ++row) buffer[row] = job_.key(keys, row);
    return buffer;
  }

  template <class Visit>
  void for_each_row(const Visit& visit) const {
    constexpr double kPairsInTask = 5e4;  // about 30 us, which pays for waking a thread
    if (rows_ == 0) return;
    double pairs = 0;
    for (int64_t index = 0; index < job_.lists.queries; ++index) {
      const auto size = static_cast<double>(job_.lists.end(index) - job_.lists.begin(index));
      pairs += size * (size + 2 * kLanes<T>);
    }
    const auto rows_in_task =
        static_cast<int64_t>(std::ceil(static_cast<double>(rows_) / greater(pairs / kPairsInTask, 1.0)));
    call_.parallel_for(ceil_div(rows_, rows_in_task), [&](int64_t task, int /*worker*/) {
      if (call_.is_cancelled()) return;  // A few megabytes of rows in one query are minutes of pairs.
      int64_t index = job_.lists.query_of(task * rows_in_task);
      for (int64_t row = task * rows_in_task; row < lesser((task + 1) * rows_in_task, rows_); ++row) {
        while (job_.lists.begin(index + 1) <= row) ++index;
        const int64_t end = job_.lists.end(index);
        if (row < end) visit(row, job_.lists.begin(index), end);
      }
    });
  }

  static int64_t rank_of(const T* keys, int64_t row, int64_t begin, int64_t end) {
    const Vec<T> own = splat(keys[row]);
    size_t before = 0;
    for (int64_t at = begin; at < row; at += kLanes<T>)
      before += hn::CountTrue(kTag<T>, load_up_to(keys + at, row - at, kNaN<T>) >= own);
    for (int64_t at = row; at < end; at += kLanes<T>)
      before += hn::CountTrue(kTag<T>, load_up_to(keys + at, end - at, kNaN<T>) > own);
    return static_cast<int64_t>(before);
  }

  HWY_INLINE void meet_all(int64_t row, int64_t begin, int64_t end) const {
    constexpr int64_t kBlockSize = 512;  // A lane's float sum stays short.
    const bool by_ndcg = job_.by_ndcg;
    const Document<R> own{scores_[row], relevances_[row], by_ndcg ? job_.gains[row] : 0,
                          by_ndcg ? job_.discounts[row] : 0};
    job_.losses[row] = job_.slopes[row] = 0;
    for (int64_t first = begin; first < end; first += kBlockSize) {
      R loss;
      R slope;
      for (int64_t at = first; at < lesser(first + kBlockSize, end); at += kLanes<T>) {
        // Lanes past the query's end get this row's relevance, and so make no pair.
        const auto read = [&](const T* from, T rest) { return R::of(load_up_to(from + at, end - at, rest)); };
        const Document<R> other{read(scores_, 0), read(relevances_, relevances_[row]),
                                by_ndcg ? read(job_.gains, 0) : R(), by_ndcg ? read(job_.discounts, 0) : R()};
        const Logistic<R> part = meet(own, other, by_ndcg);
        loss = loss + part.loss;
        slope = slope + part.slope;
      }
      job_.losses[row] += sum_of(loss.raw);
      job_.slopes[row] += sum_of(slope.raw);
    }
  }

  const Call& call_;
  Queries<T> job_;
  int64_t rows_;
  T* score_buffer_;
  T* relevance_buffer_;
  const T* scores_ = nullptr;
  const T* relevances_ = nullptr;
};

const Registration kQueryRankLoss(kernels<QueryRankLoss>("query_rank_loss"),
                                  gradient_kernels<QueryRankLoss>("query_rank_loss"));

OPDOCK_KERNELS_END

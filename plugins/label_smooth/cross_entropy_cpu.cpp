// A row is read three times, for its maximum, its sums and its gradient. Only the first comes from memory.
#include <opdock/sdk/cpu/convert.h>
#include <opdock/sdk/cpu/math.h>

#include <numeric>
#include <utility>

#include "cross_entropy.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class CrossEntropyKernel {
 public:
  CrossEntropyKernel(const Call& call, Arena& arena)
      : call_(call), job_(call), losses_(arena.take<double>(job_.rows)) {}

  void run() const {
    int64_t live_rows = 0;
    for (int64_t row = 0; row < job_.rows; ++row) {
      if (job_.has_bad_label(row)) throw job_.fault_at(row);
      live_rows += job_.is_live(row) ? 1 : 0;
    }
    const int64_t rows_in_task = ceil_div(kTaskSize, job_.classes + kLanes<T>);
    call_.parallel_for(ceil_div(job_.rows, rows_in_task), [&](int64_t task, int /*worker*/) {
      for (int64_t row = task * rows_in_task; row < lesser((task + 1) * rows_in_task, job_.rows); ++row)
        losses_[row] = run_row(row, live_rows);
    });
    if (!job_.loss) return;
    if (job_.reduction == Reduction::none) {
      std::transform(losses_, losses_ + job_.rows, job_.loss, [](double loss) { return static_cast<T>(loss); });
    } else {
      *job_.loss = static_cast<T>(std::accumulate(losses_, losses_ + job_.rows, 0.0) *
                                  reduction_factor(job_.reduction, live_rows));
    }
  }

 private:
  using V = Vec<T>;
  static constexpr int64_t kTaskSize = 32768;  // about 20 us of work, which pays for waking a thread
  static constexpr int64_t kBlockSize = 1024;  // widened copies stay in L1, and a lane's float sum stays short

  struct Buffers {
    HWY_ALIGN T logits[kBlockSize];
    HWY_ALIGN T prior[kBlockSize];
  };

  double run_row(int64_t row, int64_t live_rows) const {
    const int64_t start = row * job_.classes;
    if (!job_.is_live(row)) {
      if (job_.gradient) fill_zeros(job_.gradient, start, job_.classes);
      return 0;
    }
    Buffers buffers;
    const T peak = peak_of(start, buffers);
    RowSums sums;
    for (int64_t first = 0; first < job_.classes; first += kBlockSize) add_block(start, first, peak, buffers, sums);
    if (job_.gradient) {
      const RowSlope<T> slope = job_.slope_of(row, sums, live_rows);
      for (int64_t first = 0; first < job_.classes; first += kBlockSize)
        write_block(start, first, peak, slope, job_.labels[row], buffers);
    }
    return job_.loss_of(row, peak, sums);
  }

  T peak_of(int64_t start, Buffers& buffers) const {
    V even = splat(-kInfinity<T>);
    V odd = even;
    for (int64_t first = 0; first < job_.classes; first += kBlockSize) {
      const int64_t count = lesser(kBlockSize, job_.classes - first);
      const T* const logits = readable(job_.logits, start + first, count, buffers.logits);
      for (int64_t at = 0; at < count; at += kLanes<T>)
        odd = hn::Max(std::exchange(even, odd), load_up_to(logits + at, count - at, -kInfinity<T>));
    }
    return max_of(hn::Max(even, odd));
  }

  // A gradient of full precision holds the exponentials until their sum is known. A half one has no room for them.
  bool keeps_exponentials() const { return job_.gradient && job_.gradient.is_native(); }

  HWY_INLINE void add_block(int64_t start, int64_t first, T peak, Buffers& buffers, RowSums& sums) const {
    const int64_t count = lesser(kBlockSize, job_.classes - first);
    const T* const logits = readable(job_.logits, start + first, count, buffers.logits);
    const T* const prior = job_.prior ? readable(job_.prior, first, count, buffers.prior) : nullptr;
    T* const kept = keeps_exponentials() ? job_.gradient.native() + start + first : nullptr;
    const V zero = splat(T{0});
    V exponentials = zero;
    V weighted_logits = zero;
    V prior_mass = zero;
    for (int64_t at = 0; at < count; at += kLanes<T>) {
      const V shifted = load_up_to(logits + at, count - at, peak) - splat(peak);
      V exponential = bounded_exp(shifted);
      if (HWY_UNLIKELY(count - at < kLanes<T>))
        exponential = hn::IfThenElseZero(hn::FirstN(kTag<T>, count - at), exponential);
      exponentials += exponential;
      if (kept) store_up_to(exponential, count - at, kept + at);
      if (!prior) {
        weighted_logits += shifted;
        continue;
      }
      const V weight = load_up_to(prior + at, count - at, T{0});
      weighted_logits += hn::IfThenZeroElse(weight == zero, weight * shifted);
      prior_mass += weight;
    }
    sums.exponentials += sum_of(exponentials);
    sums.prior_times_logit += sum_of(weighted_logits);
    if (prior) sums.prior += sum_of(prior_mass);
  }

  HWY_INLINE void write_block(int64_t start, int64_t first, T peak, RowSlope<T> slope, int64_t label,
                              Buffers& buffers) const {
    const int64_t count = lesser(kBlockSize, job_.classes - first);
    const bool kept = keeps_exponentials();
    T* const to = writable(job_.gradient, start + first, buffers.logits);
    const T* const from = kept ? to : readable(job_.logits, start + first, count, buffers.logits);
    const T* const prior = job_.prior ? readable(job_.prior, first, count, buffers.prior) : nullptr;
    for (int64_t at = 0; at < count; at += kLanes<T>) {
      const V read = load_up_to(from + at, count - at, T{0});
      const V target = prior ? load_up_to(prior + at, count - at, T{0}) * splat(slope.on_prior) : splat(slope.on_prior);
      store_up_to(hn::MulSub(kept ? read : bounded_exp(read - splat(peak)), splat(slope.scale), target), count - at,
                  to + at);
    }
    if (label >= first && label < first + count) to[label - first] -= slope.on_label;
    commit(to, job_.gradient, start + first, count);
  }

  const Call& call_;
  CrossEntropy<T> job_;
  double* losses_;
};

const Registration kCrossEntropy(kernels<CrossEntropyKernel>("label_smooth_cross_entropy"),
                                 gradient_kernels<CrossEntropyKernel>("label_smooth_cross_entropy"));

OPDOCK_KERNELS_END

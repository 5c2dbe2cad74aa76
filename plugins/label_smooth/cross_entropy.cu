// A team reads its row three times, for the maximum, the sums and the gradient. The cache serves the last two.
#include <opdock/sdk/cuda/fault.h>
#include <opdock/sdk/cuda/packet.h>
#include <opdock/sdk/cuda/team.h>

#include "cross_entropy.h"

OPDOCK_KERNELS_BEGIN

using Count = unsigned long long;

template <class T>
__global__ void count_live_rows(CrossEntropy<T> job, Count* live_rows, opdock_fault* record) {
  int count = 0;
  for (int64_t row = thread_in_grid(); row < job.rows; row += threads_in_grid()) {
    if (job.has_bad_label(row)) raise(record, job.fault_at(row));
    count += job.is_live(row) ? 1 : 0;
  }
  count = Warp::sum(count);
  if (Warp::rank() == 0) atomicAdd(live_rows, static_cast<Count>(count));
}

/// Calls visit(first class, classes left from there) for each of this thread's packets.
template <class Team, class Visit>
OPDOCK_KERNEL_INLINE void for_each_packet(int64_t classes, const Visit& visit) {
  for (int64_t first = int64_t{Team::rank()} * kPacketSize; first < classes;
       first += int64_t{Team::size()} * kPacketSize)
    visit(first, classes - first);
}

template <class T>
OPDOCK_KERNEL_INLINE Packet<T> prior_packet(const CrossEntropy<T>& job, int64_t first, int64_t left) {
  return job.prior ? load_packet(job.prior, first, left) : Packet<T>{{1, 1, 1, 1}};
}

template <class Team, class T>
OPDOCK_KERNEL_INLINE double run_live_row(const CrossEntropy<T>& job, int64_t row, int64_t live_rows) {
  const int64_t start = row * job.classes;
  T peak = -kInfinity<T>;
  for_each_packet<Team>(job.classes, [&](int64_t first, int64_t left) {
    const Packet<T> logits = load_packet(job.logits, start + first, left);
    for (int at = 0; at < kPacketSize; ++at) peak = at < left ? greater(peak, logits.elements[at]) : peak;
  });
  peak = Team::largest(peak);

  T exponentials = 0;
  T weighted_logits = 0;
  T prior_mass = 0;
  for_each_packet<Team>(job.classes, [&](int64_t first, int64_t left) {
    const Packet<T> logits = load_packet(job.logits, start + first, left);
    const Packet<T> prior = prior_packet(job, first, left);
    for (int at = 0; at < kPacketSize; ++at) {
      if (at >= left) continue;
      exponentials += std::exp(logits.elements[at] - peak);
      if (prior.elements[at] != 0) weighted_logits += prior.elements[at] * (logits.elements[at] - peak);
      prior_mass += prior.elements[at];
    }
  });
  const RowSums sums{Team::sum(double{exponentials}), Team::sum(double{weighted_logits}),
                     job.prior ? Team::sum(double{prior_mass}) : 0};

  if (job.gradient) {
    const RowSlope<T> slope = job.slope_of(row, sums, live_rows);
    const int64_t label = job.labels[row];
    for_each_packet<Team>(job.classes, [&](int64_t first, int64_t left) {
      Packet<T> packet = load_packet(job.logits, start + first, left);
      const Packet<T> prior = prior_packet(job, first, left);
      for (int at = 0; at < kPacketSize; ++at) {
        const T smoothed = std::exp(packet.elements[at] - peak) * slope.scale - prior.elements[at] * slope.on_prior;
        packet.elements[at] = first + at == label ? smoothed - slope.on_label : smoothed;
      }
      store_packet(packet, job.gradient, start + first, left);
    });
  }
  return job.loss_of(row, peak, sums);
}

template <class T, class Team>
__global__ void __launch_bounds__(512) run_rows(CrossEntropy<T> job, const Count* live_rows, double* losses) {
  const int64_t row = Team::index();
  if (row >= job.rows) return;
  const T nothing = job.has_bad_label(row) ? kNaN<T> : 0;
  double loss = nothing;
  if (job.is_live(row) && !job.has_bad_label(row)) {
    loss = run_live_row<Team>(job, row, static_cast<int64_t>(*live_rows));
  } else if (job.gradient) {
    const Packet<T> packet{{nothing, nothing, nothing, nothing}};
    for_each_packet<Team>(job.classes, [&](int64_t first, int64_t left) {
      store_packet(packet, job.gradient, row * job.classes + first, left);
    });
  }
  if (Team::rank() != 0) return;
  losses[row] = loss;
  if (job.loss && job.reduction == Reduction::none) job.loss[row] = static_cast<T>(loss);
}

template <class T>
__global__ void reduce_rows(CrossEntropy<T> job, const Count* live_rows, const double* losses) {
  const double total = team_total<Block>(losses, job.rows);
  if (Block::rank() == 0)
    *job.loss = static_cast<T>(total * reduction_factor(job.reduction, static_cast<int64_t>(*live_rows)));
}

template <class T>
class CrossEntropyKernel {
 public:
  CrossEntropyKernel(const Call& call, Arena& arena)
      : call_(call), job_(call), live_rows_(arena.take<Count>(1)), losses_(arena.take<double>(job_.rows)) {}

  void run() const {
    constexpr int64_t kMostClassesForWarp =
        2048;  // Past 16 packets a thread, a block's barriers cost less than the wait.
    fill_bytes(call_, live_rows_, 1, 0);
    launch<count_live_rows<T>>(call_, striding_grid(job_.rows), job_, live_rows_, call_.fault());
    if (job_.classes <= kMostClassesForWarp) {
      launch<run_rows<T, Warp>>(call_, warp_grid(job_.rows), job_, live_rows_, losses_);
    } else {
      launch<run_rows<T, Block>>(call_, {job_.rows, 512}, job_, live_rows_, losses_);
    }
    if (job_.loss && job_.reduction != Reduction::none)
      launch<reduce_rows<T>>(call_, {1, kBlockThreads}, job_, live_rows_, losses_);
  }

 private:
  const Call& call_;
  CrossEntropy<T> job_;
  Count* live_rows_;
  double* losses_;
};

const Registration kCrossEntropy(kernels<CrossEntropyKernel>("label_smooth_cross_entropy"),
                                 gradient_kernels<CrossEntropyKernel>("label_smooth_cross_entropy"));

OPDOCK_KERNELS_END

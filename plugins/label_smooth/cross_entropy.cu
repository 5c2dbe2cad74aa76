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

/// A thread waits for all of its loads at the first use of one, so it makes this many before it uses any.
constexpr int kPacketsAtOnce = 4;

/// From `first` on, `stride` apart. `left` is how many elements there are from `first` on; missing ones are 0.
template <class T>
OPDOCK_KERNEL_INLINE void load_packets(Floats<T> from, int64_t first, int stride, int64_t left,
                                       Packet<T> (&packets)[kPacketsAtOnce]) {
  if (from.is_native()) {
    OPDOCK_UNROLL
    for (int at = 0; at < kPacketsAtOnce; ++at)
      packets[at] = load_packet(from.native() + first + at * stride, left - at * stride);
    return;
  }
  // Parting a word into its halves is a use too.
  uint64_t words[kPacketsAtOnce];
  OPDOCK_UNROLL
  for (int at = 0; at < kPacketsAtOnce; ++at) {
    const uint16_t* const halves = from.halves() + first + at * stride;
    words[at] = holds_packet(halves, left - at * stride) ? *reinterpret_cast<const uint64_t*>(halves)
                                                         : same_bits<uint64_t>(load_packet(halves, left - at * stride));
  }
  OPDOCK_UNROLL
  for (int at = 0; at < kPacketsAtOnce * kPacketSize; ++at) {
    const auto half = static_cast<uint16_t>(words[at / kPacketSize] >> (at % kPacketSize * 16));
    packets[at / kPacketSize].elements[at % kPacketSize] = from.widened(half);
  }
}

/// Calls visit(logits, first class, classes left from there) for each of this thread's packets of a row.
template <class Team, class T, class Visit>
OPDOCK_KERNEL_INLINE void for_each_packet(const CrossEntropy<T>& job, int64_t start, const Visit& visit) {
  const int stride = Team::size() * kPacketSize;
  for (int64_t first = Team::rank() * kPacketSize; first < job.classes; first += kPacketsAtOnce * stride) {
    const int64_t left = job.classes - first;
    Packet<T> packets[kPacketsAtOnce];
    load_packets(job.logits, start + first, stride, left, packets);
    OPDOCK_UNROLL
    for (int at = 0; at < kPacketsAtOnce; ++at) {
      if (at * stride < left) visit(packets[at], first + at * stride, left - at * stride);
    }
  }
}

template <class T>
OPDOCK_KERNEL_INLINE Packet<T> prior_packet(const CrossEntropy<T>& job, int64_t first, int64_t left) {
  return job.prior ? load_packet(job.prior, first, left) : Packet<T>{{1, 1, 1, 1}};
}

template <class Team, class T>
OPDOCK_KERNEL_INLINE double run_live_row(const CrossEntropy<T>& job, int64_t row, int64_t live_rows) {
  const int64_t start = row * job.classes;
  T peak = -kInfinity<T>;
  for_each_packet<Team>(job, start, [&](const Packet<T>& logits, int64_t /*first*/, int64_t left) {
    for (int at = 0; at < kPacketSize; ++at) peak = at < left ? greater(peak, logits.elements[at]) : peak;
  });
  peak = Team::largest(peak);

  T exponentials = 0;
  T weighted_logits = 0;
  T prior_mass = 0;
  for_each_packet<Team>(job, start, [&](const Packet<T>& logits, int64_t first, int64_t left) {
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
    for_each_packet<Team>(job, start, [&](Packet<T> packet, int64_t first, int64_t left) {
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
__global__ void __launch_bounds__(512, sizeof(T) == sizeof(float) ? 2 : 1)
    run_rows(CrossEntropy<T> job, const Count* live_rows, double* losses) {
  const int64_t row = Team::index();
  if (row >= job.rows) return;
  const T nothing = job.has_bad_label(row) ? kNaN<T> : 0;
  double loss = nothing;
  if (job.is_live(row) && !job.has_bad_label(row)) {
    loss = run_live_row<Team>(job, row, static_cast<int64_t>(*live_rows));
  } else if (job.gradient) {
    const Packet<T> packet{{nothing, nothing, nothing, nothing}};
    for (int64_t first = Team::rank() * kPacketSize; first < job.classes; first += Team::size() * kPacketSize)
      store_packet(packet, job.gradient, row * job.classes + first, job.classes - first);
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

// A few long sequences would leave the GPU idle, so they are cut into chunks, which are swept side by side.
//
//   transfer   Each chunk's matrix from what arrives at its first step to its last alpha, a warp to a row.
//   scan       Through those matrices, in both directions, for what enters each chunk. It keeps no scale.
//   replay     An ordinary sweep of each chunk, from that. Their parts of log Z add up.
//
// A transfer has no floor. So if any replay raised a state, the sequence is swept again, uncut.
#pragma once

#include "cuda/register_sweep.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct Chunks {
  int count = 0;  ///< For each problem. 0 if nothing is cut.
  int tags;
  T* transfers;       ///< Each row is scaled to a sum in [1, 2), or is 0.
  double* exponents;  ///< What that took from each row.
  T* entries;         ///< This and the next are for each direction.
  double* totals;     ///< See total_of. Forward's is NaN if it raised a state.

  Chunks(const Work<T>& work, Arena& arena) : tags(work.request.layout.tags) {
    constexpr int64_t kMostRows = 1024;  // The transfers are `tags` times the work, so the GPU must have room.
    constexpr double kScanCost = 4;      // A turn of the scan takes as long as this many of both sweeps.
    const int64_t usual_steps = work.request.layout.usual_steps();
    if (tags <= kWarpSize && usual_steps >= kShortestInChunks && work.problems() * tags <= kMostRows)
      count = static_cast<int>(std::sqrt(static_cast<double>(usual_steps) / kScanCost));
    const int64_t all = work.problems() * count;
    transfers = arena.take<T>(all, tags, tags);
    exponents = arena.take<double>(all, tags);
    entries = arena.take<T>(2, all, tags);
    totals = arena.take<double>(2, all);
  }

  OPDOCK_KERNEL_INLINE int64_t length_in(const Problem& problem) const {
    return ceil_div(problem.sequence.steps, count);
  }
  /// A short sequence leaves its last chunks empty.
  OPDOCK_KERNEL_INLINE int used_by(const Problem& problem) const {
    return problem.sequence.steps > 0 ? static_cast<int>(ceil_div(problem.sequence.steps, length_in(problem))) : 0;
  }
  OPDOCK_KERNEL_INLINE RowSpan span(const Problem& problem, int chunk) const {
    const int64_t first = problem.sequence.first;
    return {first + chunk * length_in(problem),
            first + lesser((chunk + 1) * length_in(problem), problem.sequence.steps)};
  }
  OPDOCK_KERNEL_INLINE int64_t slot(int64_t problem, bool forward, int chunk) const {
    return (problem * 2 + (forward ? 0 : 1)) * count + chunk;
  }
};

// A warp for each problem, chunk and row.
template <class T, int kTags>
__global__ void __launch_bounds__(kMostColumnThreads) transfer_chunks(Work<T> work, Chunks<T> chunks) {
  constexpr double kOfZeros = -1e18;
  const int64_t row = Warp::index();
  const int chunk = static_cast<int>(row / chunks.tags % chunks.count);
  const Problem problem(work, row / chunks.tags / chunks.count);
  if (chunk >= chunks.used_by(problem)) return;
  Sweep<T> sweep{chunks.span(problem, chunk)};
  const T entry = Warp::rank() == row % chunks.tags ? 1 : 0;
  const T state = sweep_with_registers<kTags, /*kKeeps=*/false>(work.model, work.trellis(problem.paths), sweep, entry);
  const T sum = Warp::sum(state);
  const Rescaling<T> rescaling(sum);
  if (Warp::rank() < chunks.tags) chunks.transfers[row * chunks.tags + Warp::rank()] = state * rescaling.factor;
  if (Warp::rank() == 0)
    chunks.exponents[row] = sum > 0 ? static_cast<double>(sweep.exponents + rescaling.exponent) : kOfZeros;
}

/// With one element of the vector, and one column of the matrix, in each lane.
template <class T, int kTags>
OPDOCK_KERNEL_INLINE T multiply_in_warp(T element, const T (&column)[kTags]) {
  T product = 0;
  OPDOCK_UNROLL
  for (int from = 0; from < kTags; ++from) product += __shfl_sync(kWholeWarp, element, from) * column[from];
  return product;
}

// A warp for each problem and direction.
template <class T, int kTags>
__global__ void __launch_bounds__(kMostColumnThreads) scan_chunks(Work<T> work, Chunks<T> chunks) {
  constexpr double kVanishing = -4096;
  const int64_t number = Warp::index() / 2;
  const bool forward = Warp::index() % 2 == 0;
  const int used = chunks.used_by(Problem(work, number));
  const int tags = chunks.tags;
  const int tag = Warp::rank();
  T moves[kTags];
  work.model.load_column(forward, tag, moves);
  T entry = tag < tags ? 1 : 0;
  for (int turn = 0; turn < used; ++turn) {
    const int chunk = forward ? turn : used - 1 - turn;
    if (tag < tags) chunks.entries[chunks.slot(number, forward, chunk) * tags + tag] = entry;
    const int64_t first_row = (number * chunks.count + chunk) * tags;
    const T* const matrix = chunks.transfers + first_row * tags;
    T transfer[kTags];
    OPDOCK_UNROLL
    for (int from = 0; from < kTags; ++from)
      transfer[from] = from < tags && tag < tags ? matrix[forward ? from * tags + tag : tag * tags + from] : 0;
    const double exponent = tag < tags ? chunks.exponents[first_row + tag] : -kInfinity<double>;
    const T scale = std::ldexp(T{1}, static_cast<int>(greater(exponent - Warp::largest(exponent), kVanishing)));
    const T state = multiply_in_warp(forward ? entry * scale : entry, transfer) * (forward ? 1 : scale);
    entry = multiply_in_warp(state / Warp::sum(state), moves);
  }
}

// A warp for each problem, direction and chunk.
template <class T, int kTags>
__global__ void __launch_bounds__(kMostColumnThreads) replay_chunks(Work<T> work, Chunks<T> chunks) {
  const int64_t slot = Warp::index();
  const int chunk = static_cast<int>(slot % chunks.count);
  const Problem problem(work, slot / chunks.count / 2);
  if (chunk >= chunks.used_by(problem)) return;
  Sweep<T> sweep{chunks.span(problem, chunk), slot / chunks.count % 2 == 0};
  const T entry = Warp::rank() < chunks.tags ? chunks.entries[slot * chunks.tags + Warp::rank()] : 0;
  const T last_sum = Warp::sum(sweep_with_registers<kTags>(work.model, work.trellis(problem.paths), sweep, entry));
  const double total = total_of<Warp>(work, problem, sweep, last_sum);
  const bool raised = __ballot_sync(kWholeWarp, sweep.raised) != 0;
  if (Warp::rank() != 0) return;
  chunks.totals[slot] = raised ? kNaN<double> : total;
  // The chunk before began from this one's last state, divided by its sum.
  if (!sweep.forward && chunk > 0) work.trellis(problem.paths).factors[sweep.span.begin - 1] = 1 / last_sum;
}

/// Records the problem's total if its chunks raised no state, and says whether that is so. The whole warp calls it.
template <class T>
OPDOCK_KERNEL_INLINE bool join_chunks(const Work<T>& work, const Chunks<T>& chunks, int64_t number, bool forward) {
  const Problem problem(work, number);
  const auto sum_over = [&](bool direction) {
    return team_total<Warp>(chunks.totals + chunks.slot(number, direction, 0), chunks.used_by(problem));
  };
  if (!std::isfinite(sum_over(true))) return false;
  const double total = sum_over(forward);
  if (Warp::rank() == 0) record(work, problem, forward, total, false);
  return true;
}

template <class T, int kTags>
void launch_chunks(const Call& call, const Work<T>& work, const Chunks<T>& chunks) {
  const auto warps = [&](int64_t each) {
    return column_grid<kTags>(work.problems() * each, kSweepSharedBytes<T, kTags>);
  };
  if (chunks.count == 0) return;
  launch<transfer_chunks<T, kTags>>(call, warps(chunks.count * chunks.tags), work, chunks);
  launch<scan_chunks<T, kTags>>(call, warps(2), work, chunks);
  launch<replay_chunks<T, kTags>>(call, warps(2 * chunks.count), work, chunks);
}

OPDOCK_KERNELS_END

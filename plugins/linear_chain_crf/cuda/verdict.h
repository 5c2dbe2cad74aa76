// Applies the guard of scaling.h to each sequence, redoes those that fail it, and settles the losses.
#pragma once

#include "cuda/work.h"
#include "log_domain.h"

OPDOCK_KERNELS_BEGIN

/// Whether the scaled result stands. The whole block calls it.
template <class T>
OPDOCK_KERNEL_INLINE bool stands(const Trellis<T>& trellis, const IndexedSequence& sequence, const Solution& solution) {
  if (!std::isfinite(solution.log_partition)) return false;
  if (!solution.raised) return true;
  T mass = 0;
  for (int64_t at = sequence.first + Block::rank(); at < sequence.first + sequence.steps; at += Block::size()) {
    T all = 0;
    T raised = 0;
    for (int tag = 0; tag < trellis.tags; ++tag) {
      const T marginal = trellis.u(at)[tag] * trellis.b(at)[tag];
      all += std::fabs(marginal);
      if (marginal < 0) raised -= marginal;
    }
    mass += raised / all;
  }
  return Block::sum(mass) <= Guard<T>::kMostRaisedMass;
}

template <class T>
struct ExactSteps {
  const Work<T>& work;
  int paths;
  IndexedSequence sequence;

  OPDOCK_KERNEL_INLINE int64_t count() const { return sequence.steps; }
  OPDOCK_KERNEL_INLINE double score(int64_t step, int tag) const {
    return work.score(paths, work.index.positions[sequence.first + step], tag);
  }
  OPDOCK_KERNEL_INLINE void put(int64_t step, int tag, double marginal) const {
    work.trellis(paths).b(sequence.first + step)[tag] = static_cast<T>(marginal);
  }
};

/// Returns log Z. `moves` is this block's slice of the counts, or null.
template <class T>
__device__ double settle_paths(const Work<T>& work, int paths, int64_t index, double* moves) {
  const Trellis<T> trellis = work.trellis(paths);
  const IndexedSequence sequence = work.index.sequences[index];
  const Solution scaled = trellis.solutions[index];
  if (stands(trellis, sequence, scaled)) return scaled.log_partition;

  const bool backward = work.request.needs_backward();
  const double share = backward ? work.share_of(index) : 0;
  const double log_partition = LogDomain<Block, T>{work.request.transition, trellis.tags}.posterior(
      ExactSteps<T>{work, paths, sequence}, backward, paths == kAllPaths ? share : -share,
      reinterpret_cast<double*>(trellis.u(sequence.first)), shared_memory<double>(), moves, trellis.tags);
  if (Block::rank() == 0) trellis.solutions[index] = {log_partition, scaled.raised, true};
  return log_partition;
}

// A block for each slice. It takes its sequences in order, so the counts that it adds need no atomics.
template <class T>
__global__ void __launch_bounds__(kBlockThreads) settle_sequences(Work<T> work) {
  const Layout& layout = work.request.layout;
  double* moves = nullptr;
  if (work.slice_sums) {
    moves = work.slice_sums + blockIdx.x * work.transition_size() + int64_t{kFirstMoveRow} * layout.tags;
    for (int64_t at = Block::rank(); at < int64_t{layout.tags} * layout.tags; at += Block::size()) moves[at] = 0;
    Block::sync();
  }
  for (int64_t index = blockIdx.x; index < layout.sequences; index += gridDim.x) {
    const IndexedSequence sequence = work.index.sequences[index];
    double gold = 0;
    double total = sequence.bad ? kNaN<double> : 0;
    if (sequence.steps > 0) {
      if (layout.labels) gold = sequence.partial ? settle_paths(work, kLabelledPaths, index, moves) : work.golds[index];
      if (gold != -kInfinity<double>) total = settle_paths(work, kAllPaths, index, moves);
      if (layout.labels) total = loss_from(total, gold);
    }
    if (Block::rank() != 0) continue;
    if (sequence.partial || sequence.steps == 0 || !layout.labels) work.golds[index] = gold;
    work.totals[index] = total;
    if (work.request.totals && work.request.reduction == Reduction::none)
      work.request.totals[index] = static_cast<T>(total);
  }
}

OPDOCK_KERNELS_END

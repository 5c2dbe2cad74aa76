// Applies the guard of scaling.h to each sequence, redoes those that fail it, and settles the losses.
#pragma once

#include "cuda/block_scratch.h"
#include "cuda/work.h"
#include "log_domain.h"

OPDOCK_KERNELS_BEGIN

/// For a kernel that uses the log domain, which gives each tag a thread and keeps two rows of doubles.
struct LogRows {
  BlockScratch<double> rows;
  Grid grid;

  template <class T>
  LogRows(const Batch<T>& batch, Arena& arena)
      : rows(arena, batch.slices, 2 * batch.model.tags),
        grid{batch.slices, static_cast<int>(lesser<int64_t>(round_up(batch.model.tags, kWarpSize), kBlockThreads)),
             rows.shared_bytes()} {}
};

/// Whether the scaled result stands.
template <class T>
OPDOCK_KERNEL_INLINE bool stands(const Trellis<T>& trellis, int64_t steps, const Solution& solution) {
  if (!std::isfinite(solution.log_partition)) return false;
  if (!solution.raised) return true;
  T mass = 0;
  for (int64_t at = Block::rank(); at < steps; at += Block::size()) {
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
  const Batch<T>& batch;
  int paths;
  IndexedSequence sequence;
  const Trellis<T>& trellis;

  OPDOCK_KERNEL_INLINE int64_t count() const { return sequence.steps; }
  OPDOCK_KERNEL_INLINE double score(int64_t step, int tag) const {
    return batch.score(paths, batch.index.positions[sequence.first + step], tag);
  }
  OPDOCK_KERNEL_INLINE void put(int64_t step, int tag, double marginal) const {
    trellis.b(step)[tag] = static_cast<T>(marginal);
  }
};

/// Returns the scaled solution if it stands, and otherwise the exact one. The whole block calls it.
/// `trellis` begins at the sequence, and `moves` is this block's slice of the counts, or null.
template <class T>
OPDOCK_KERNEL_INLINE Solution settle(const Batch<T>& batch, int paths, int64_t index, const Trellis<T>& trellis,
                                     Solution scaled, double* log_rows, double* moves) {
  const IndexedSequence sequence = batch.index.sequences[index];
  if (stands(trellis, sequence.steps, scaled)) return scaled;
  const bool backward = batch.request.needs_backward();
  const double share = backward ? batch.share_of(index) : 0;
  const double log_partition = LogDomain<Block, T>{batch.request.transition, trellis.tags}.posterior(
      ExactSteps<T>{batch, paths, sequence, trellis}, backward, paths == kAllPaths ? share : -share,
      reinterpret_cast<double*>(trellis.u(0)), log_rows, moves, trellis.tags);
  Block::sync();
  return {log_partition, scaled.raised, true};
}

/// Returns log Z.
template <class T>
OPDOCK_KERNEL_INLINE double settle_paths(const Work<T>& work, int paths, int64_t index, double* log_rows,
                                         double* moves) {
  const Pass<T> pass = work.trellis(paths);
  const Solution solution =
      settle(work, paths, index, pass.from(work.index.sequences[index].first), pass.solutions[index], log_rows, moves);
  if (solution.exact && Block::rank() == 0) pass.solutions[index] = solution;
  return solution.log_partition;
}

// A block for each slice. It takes its sequences in order, so the counts that it adds need no atomics.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 2) settle_sequences(Work<T> work, BlockScratch<double> log_rows) {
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
      if (layout.labels)
        gold = sequence.partial ? settle_paths(work, kLabelledPaths, index, log_rows.get(), moves) : work.golds[index];
      if (gold != -kInfinity<double>) total = settle_paths(work, kAllPaths, index, log_rows.get(), moves);
      if (layout.labels) total = loss_from(total, gold);
    }
    if (Block::rank() != 0) continue;
    if (sequence.partial || sequence.steps == 0 || !layout.labels) work.golds[index] = gold;
    work.set_total(index, total);
  }
}

OPDOCK_KERNELS_END

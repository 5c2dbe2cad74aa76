// Applies the scaled method's guard to each sequence, redoes those that fail it, and gives the losses.
#pragma once

#include "cuda/block_scratch.h"
#include "cuda/extended_pass.h"
#include "log_domain.h"

OPDOCK_KERNELS_BEGIN

/// For a kernel that uses the other two methods, which give each tag a thread and keep two rows of doubles.
struct FallbackRows {
  BlockScratch<double> rows;
  Grid grid;

  template <class T>
  FallbackRows(const Batch<T>& batch, Arena& arena)
      : rows(arena, batch.slices, 2 * batch.model.tags),
        grid{batch.slices, static_cast<int>(lesser<int64_t>(round_up(batch.model.tags, kWarpSize), kBlockThreads)),
             rows.shared_bytes()} {}
};

template <class T>
OPDOCK_KERNEL_INLINE bool passes_guard(const Trellis<T>& trellis, int64_t steps, const Solution& solution) {
  if (!std::isfinite(solution.log_partition)) return false;
  if (!solution.raised) return true;
  T mass = 0;
  for (int64_t at = Block::rank(); at < steps; at += Block::size()) {
    T alphas = 0;
    T all = 0;
    T raised = 0;
    for (int tag = 0; tag < trellis.tags; ++tag) {
      const T marginal = trellis.alpha(at)[tag] * trellis.beta(at)[tag];
      alphas += std::fabs(trellis.alpha(at)[tag]);
      all += std::fabs(marginal);
      if (marginal < 0) raised -= marginal;
    }
    mass += alphas >= Guard<T>::kFloor ? raised / all : 1;
  }
  return Block::sum(mass) <= Guard<T>::kMostRaisedMass;
}

template <class T>
struct LogSteps {
  const Batch<T>& batch;
  int paths;
  IndexedSequence sequence;
  const Trellis<T>& trellis;

  OPDOCK_KERNEL_INLINE int64_t count() const { return sequence.steps; }
  OPDOCK_KERNEL_INLINE double score(int64_t step, int tag) const {
    return batch.score(paths, batch.index.positions[sequence.first + step], tag);
  }
  OPDOCK_KERNEL_INLINE void put(int64_t step, int tag, double marginal) const {
    trellis.beta(step)[tag] = static_cast<T>(marginal);
  }
};

/// Solves a chain again, and leaves its marginals in place of beta.
template <class T>
OPDOCK_KERNEL_INLINE Method redo_chain(const LogSteps<T>& steps, double weight, double* rows, double* moves,
                                       double& log_partition) {
  const Batch<T>& batch = steps.batch;
  const Trellis<T>& trellis = steps.trellis;
  const bool backward = batch.request.needs_backward();
  Block::sync();
  if (*batch.model.fits_extended) {
    for (int64_t step = Warp::index_in_block(); step < steps.count(); step += Block::size() / kWarpSize) {
      for (int tag = Warp::rank(); tag < trellis.tags; tag += kWarpSize) steps.put(step, tag, steps.score(step, tag));
    }
    Block::sync();
    ExtendedPass<T> pass(batch.model, trellis, steps.count(), reinterpret_cast<Extended<T>*>(rows));
    log_partition = pass.forward();
    if (std::isfinite(log_partition)) {
      if (backward) pass.backward(weight, moves);
      return Method::extended_range;
    }
  }
  log_partition = LogDomain<Block, T>{batch.request.transition, trellis.tags}.posterior(
      steps, backward, weight, reinterpret_cast<double*>(trellis.alpha(0)), rows, moves, trellis.tags);
  return Method::log_domain;
}

/// Returns the scaled solution if it passes the guard, and otherwise that of another method. The whole block calls it.
/// `trellis` begins at the sequence, and `moves` is this block's slice of the counts, or null.
template <class T>
OPDOCK_KERNEL_INLINE Solution guard_chain(const Batch<T>& batch, int paths, int64_t index, const Trellis<T>& trellis,
                                          Solution solution, double* fallback_rows, double* moves) {
  const IndexedSequence sequence = batch.index.sequences[index];
  Method method = Method::scaled;
  if (!batch.model.peaks->usable || !passes_guard(trellis, sequence.steps, solution)) {
    const double share = batch.request.needs_backward() ? batch.share_of(index) : 0;
    method = redo_chain(LogSteps<T>{batch, paths, sequence, trellis}, paths == kAllPaths ? share : -share,
                        fallback_rows, moves, solution.log_partition);
    solution.redone = true;
    Block::sync();
  }
  if (Block::rank() == 0) batch.request.counters.add_one(method);
  return solution;
}

/// Returns log Z.
template <class T>
OPDOCK_KERNEL_INLINE double guard_paths(const Work<T>& work, int paths, int64_t index, double* fallback_rows,
                                        double* moves) {
  const Pass<T> pass = work.trellis(paths);
  const Solution solution = guard_chain(work, paths, index, pass.from(work.index.sequences[index].first),
                                        pass.solutions[index], fallback_rows, moves);
  if (solution.redone && Block::rank() == 0) pass.solutions[index] = solution;
  return solution.log_partition;
}

// A block for each slice. It takes its sequences in order, so the counts that it adds have the same bits on every run.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 2) guard_sequences(Work<T> work, BlockScratch<double> fallback_rows) {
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
      if (layout.labelled)
        gold =
            sequence.partial ? guard_paths(work, kLabelledPaths, index, fallback_rows.get(), moves) : work.golds[index];
      if (gold != -kInfinity<double>) total = guard_paths(work, kAllPaths, index, fallback_rows.get(), moves);
      if (layout.labelled) total = loss_from(total, gold);
    }
    if (Block::rank() != 0) continue;
    if (sequence.partial || sequence.steps == 0 || !layout.labelled) work.golds[index] = gold;
    work.set_total(index, total);
  }
}

OPDOCK_KERNELS_END

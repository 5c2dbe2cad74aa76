// Any batch can be solved in stages: a kernel for each, over all sequences, with the trellis in the workspace.
#pragma once

#include "cuda/chunks.h"
#include "cuda/counts.h"
#include "cuda/exponentials.h"
#include "cuda/guard.h"
#include "cuda/marginals.h"
#include "cuda/tiled_sweep.h"

OPDOCK_KERNELS_BEGIN

// A team for each problem and direction.
template <class T, int kTags>
__global__ void __launch_bounds__(kMostColumnThreads) sweep_sequences(Work<T> work, Chunks<T> chunks) {
  using Team = TeamFor<kTags>;
  const Problem problem(work, Team::index() / 2);
  Sweep<T> sweep = sweep_of<T>(problem, Team::index() % 2 == 0);
  if (sweep.steps() == 0 || (chunks.count > 0 && join_chunks(work, chunks, Team::index() / 2, sweep.forward))) return;
  const T state = sweep_with_registers<kTags>(work.model, work.trellis(problem.paths), sweep, T{1});
  conclude<Team>(work, problem, sweep, state);
}

template <class T>
class InStages {
 public:
  static int64_t most_slices(const Layout& layout) {
    constexpr int64_t kMostSlices = 512;
    constexpr int64_t kLeastSliceRows = 64;
    return lesser(ceil_div(layout.rows, kLeastSliceRows), kMostSlices);
  }

  InStages(const Batch<T>& batch, Arena& arena)
      : work_(batch, arena), chunks_(work_, arena), tiling_(work_, arena), fallback_rows_(batch, arena) {}

  void launch_all(const Call& call) const {
    const Request<T>& request = work_.request;
    const LaneGroup row = LaneGroup::for_items(request.layout.tags);
    launch<exponentiate_steps<T>>(call, row.grid(request.layout.rows), work_, row);
    launch_sweeps(call);
    launch<guard_sequences<T>>(call, fallback_rows_.grid, work_, fallback_rows_.rows);
    if (request.per_step || request.transition_gradient)
      launch<write_marginals<T>>(call, row.grid(request.layout.rows), work_, row);
    if (!request.transition_gradient) return;
    const CountTiling tiling(request.layout.tags);
    const Grid grid{work_.slices * tiling.tiles * tiling.tiles, kBlockThreads, CountTiling::kSharedBytes};
    launch<count_moves<T>>(call, grid, work_, tiling);
  }

 private:
  void launch_sweeps(const Call& call) const {
    if (chunks_.tags > kMostTagsInRegisters<T>) return launch_tiled_sweeps(call, work_, tiling_);
    with_column_size<T>(chunks_.tags, [&](auto size) {
      constexpr int kTags = decltype(size)::value;
      if constexpr (kTags <= kWarpSize) launch_chunks<T, kTags>(call, work_, chunks_);
      const Grid grid = column_grid<kTags>(2 * work_.problems(), kSweepSharedBytes<T, kTags>);
      launch<sweep_sequences<T, kTags>>(call, grid, work_, chunks_);
    });
  }

  Work<T> work_;
  Chunks<T> chunks_;
  SweepTiling<T> tiling_;
  FallbackRows fallback_rows_;
};

OPDOCK_KERNELS_END

// The CUDA kernels of the loss, its gradient and the marginals, in order. A long batch takes three more than a short
// one.
#include "cuda/chunks.h"
#include "cuda/counts.h"
#include "cuda/exponentials.h"
#include "cuda/marginals.h"
#include "cuda/tiled_sweep.h"
#include "cuda/verdict.h"
#include "intermediates.h"

OPDOCK_KERNELS_BEGIN

// A team for each problem and direction.
template <class T, int kTags>
__global__ void __launch_bounds__(kMostColumnThreads) sweep_sequences(Work<T> work, Chunks<T> chunks) {
  using Team = TeamFor<kTags>;
  const Problem problem(work, Team::index() / 2);
  Sweep<T> sweep = sweep_of<T>(problem, Team::index() % 2 == 0);
  if (sweep.steps() == 0 || (chunks.count > 0 && join_chunks(work, chunks, Team::index() / 2, sweep.forward))) return;
  const T state = sweep_with_registers<kTags>(work, problem.paths, sweep, T{1});
  conclude<Team>(work, problem, sweep, state);
}

template <class T>
__global__ void reduce_losses(Work<T> work) {
  const double total = team_total<Block>(work.totals, work.request.layout.sequences);
  if (Block::rank() == 0)
    *work.request.totals = work.index.is_broken() ? kNaN<T> : static_cast<T>(total * work.factor());
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads) write_all_intermediates(Work<T> work) {
  const Request<T>& request = work.request;
  write_transition_exps(request, thread_in_grid(), threads_in_grid());
  if (!request.alpha && !request.emission_exps) return;
  for (int64_t sequence = blockIdx.x; sequence < request.layout.sequences; sequence += gridDim.x) {
    if (!work.index.sequences[sequence].bad) write_intermediates<Block>(request, sequence, shared_memory<double>());
  }
}

template <class T>
class Posterior {
 public:
  Posterior(const Call& call, Arena& arena, Job job) : call_(call), work_(call, arena, job), chunks_(work_, arena) {}

  void run() const {
    const Request<T>& request = work_.request;
    const int64_t tags = request.layout.tags;
    const LaneGroup row = LaneGroup::for_items(tags);
    // The log domain gives each tag a thread, and keeps two rows of doubles.
    const Grid log_domain{work_.slices, static_cast<int>(lesser<int64_t>(round_up(tags, kWarpSize), kBlockThreads)),
                          2 * tags * int64_t{sizeof(double)}};

    build_step_index(call_, request.layout, work_.index);
    launch<find_column_peaks<T>>(call_, warp_grid(tags), work_);
    launch<exponentiate_moves<T>>(call_, striding_grid(tags * tags), work_);
    launch<exponentiate_steps<T>>(call_, row.grid(request.layout.rows), work_, row);
    launch_sweeps();
    launch<settle_sequences<T>>(call_, log_domain, work_);

    if (request.totals && request.reduction != Reduction::none)
      launch<reduce_losses<T>>(call_, {1, kBlockThreads}, work_);
    if (request.per_step || request.transition_gradient)
      launch<write_marginals<T>>(call_, row.grid(request.layout.rows), work_, row);
    if (request.transition_gradient) {
      const CountTiling tiling(request.layout.tags);
      const LaneGroup slices = LaneGroup::for_items(work_.slices);
      launch<count_moves<T>>(
          call_, {work_.slices * tiling.tiles * tiling.tiles, kBlockThreads, CountTiling::kSharedBytes}, work_, tiling);
      launch<add_slices<T>>(call_, slices.grid(work_.transition_size()), work_, slices);
    }
    if (request.alpha || request.emission_exps || request.transition_exps)
      launch<write_all_intermediates<T>>(call_, log_domain, work_);
  }

 private:
  void launch_sweeps() const {
    if (chunks_.tags > kMostTagsInRegisters<T>) return launch_tiled_sweeps(call_, work_);
    with_column_size<T>(chunks_.tags, [&](auto size) {
      constexpr int kTags = decltype(size)::value;
      if constexpr (kTags <= kWarpSize) launch_chunks<T, kTags>(call_, work_, chunks_);
      const Grid grid = column_grid<kTags>(2 * work_.problems(), kSweepSharedBytes<T, kTags>);
      launch<sweep_sequences<T, kTags>>(call_, grid, work_, chunks_);
    });
  }

  const Call& call_;
  Work<T> work_;
  Chunks<T> chunks_;
};

const Registration kPosterior(posterior_kernels<Posterior>());

OPDOCK_KERNELS_END

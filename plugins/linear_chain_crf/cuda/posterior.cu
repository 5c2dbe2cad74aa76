// The CUDA kernels of the loss, its gradient and the marginals: what comes before and after either way of solving.
#include <variant>

#include "cuda/in_blocks.h"
#include "cuda/in_stages.h"
#include "intermediates.h"

OPDOCK_KERNELS_BEGIN

// One block. With few tags it makes W too, which saves two launches.
template <class T>
__global__ void __launch_bounds__(kSummaryThreads) begin_batch(Batch<T> batch, bool with_model, opdock_fault* record) {
  batch.index.begin_summary(batch.request.layout, record);
  if (!with_model) return;
  batch.model.find_column_peaks(batch.request);
  Block::sync();
  batch.model.exponentiate(batch.request);
}

template <class T>
__global__ void find_column_peaks(Batch<T> batch) {
  batch.model.find_column_peaks(batch.request);
}

template <class T>
__global__ void exponentiate_moves(Batch<T> batch) {
  batch.model.exponentiate(batch.request);
}

// A group of lanes for each element of Transition's gradient, and then one more block for a reduced loss.
template <class T>
__global__ void finish_batch(Batch<T> batch, LaneGroup group, unsigned gradient_blocks) {
  if (blockIdx.x == gradient_blocks) {
    const double total = team_total<Block>(batch.totals, batch.request.layout.sequences);
    if (Block::rank() == 0)
      *batch.request.totals = batch.index.is_broken() ? kNaN<T> : static_cast<T>(total * batch.factor());
    return;
  }
  const int64_t at = group.index();
  const int64_t size = batch.transition_size();
  double total = 0;
  OPDOCK_UNROLL_BY(kLoadsAtOnce)
  for (int64_t slice = at < size ? group.rank() : batch.slices; slice < batch.slices; slice += group.size)
    total += batch.slice_sums[slice * size + at];
  total = group.reduce(total, Add());
  if (at < size && group.rank() == 0)
    batch.request.transition_gradient.set(at, static_cast<T>(total * *batch.model.weight_unit * batch.factor()));
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads) write_all_intermediates(Batch<T> batch, BlockScratch<double> rows) {
  const Request<T>& request = batch.request;
  write_transition_exps(request, thread_in_grid(), threads_in_grid());
  if (!request.alpha && !request.emission_exps) return;
  for (int64_t sequence = blockIdx.x; sequence < request.layout.sequences; sequence += gridDim.x) {
    if (!batch.index.sequences[sequence].bad) write_intermediates<Block>(request, sequence, rows.get());
  }
}

template <class T>
class Posterior {
 public:
  Posterior(const Call& call, Arena& arena, Job job) : Posterior(call, arena, job, Layout(call, is_loss(job))) {}

  void run() const {
    const Request<T>& request = batch_.request;
    const int64_t tags = request.layout.tags;
    const bool small_model = tags <= kWarpSize;
    launch<begin_batch<T>>(call_, {1, kSummaryThreads}, batch_, small_model, call_.fault());
    if (!small_model) {
      launch<find_column_peaks<T>>(call_, warp_grid(tags), batch_);
      launch<exponentiate_moves<T>>(call_, striding_grid(tags * tags), batch_);
    }
    launch_numbering(call_, request.layout, batch_.index);
    std::visit([this](const auto& way) { way.launch_all(call_); }, way_);

    const LaneGroup slices = LaneGroup::for_items(batch_.slices);
    const int64_t gradient_blocks = request.transition_gradient ? slices.grid(batch_.transition_size()).blocks : 0;
    const bool reduces = request.totals && request.reduction != Reduction::none;
    launch<finish_batch<T>>(call_, {gradient_blocks + (reduces ? 1 : 0), kBlockThreads}, batch_, slices,
                            static_cast<unsigned>(gradient_blocks));
    if (request.alpha || request.emission_exps || request.transition_exps)
      launch<write_all_intermediates<T>>(call_, fallback_rows_.grid, batch_, fallback_rows_.rows);
  }

 private:
  using Way = std::variant<InBlocks<T>, InStages<T>>;

  Posterior(const Call& call, Arena& arena, Job job, const Layout& layout)
      : call_(call),
        batch_(call, arena, job,
               InBlocks<T>::suits(layout) ? InBlocks<T>::most_slices(layout) : InStages<T>::most_slices(layout)),
        way_(InBlocks<T>::suits(layout) ? Way(InBlocks<T>(batch_, arena)) : Way(InStages<T>(batch_, arena))),
        fallback_rows_(batch_, arena) {}

  const Call& call_;
  Batch<T> batch_;
  Way way_;
  FallbackRows fallback_rows_;
};

template <class T>
void PosteriorPart<T>::reserve(const Call& call, Arena& arena, Job job) {
  const Posterior<T> reserved(call, arena, job);
}
template <class T>
void PosteriorPart<T>::run(const Call& call, Arena arena, Job job) {
  Posterior<T>(call, arena, job).run();
}
template struct PosteriorPart<float>;
template struct PosteriorPart<double>;

const Registration kPosterior(posterior_kernels<Posterior>());

OPDOCK_KERNELS_END

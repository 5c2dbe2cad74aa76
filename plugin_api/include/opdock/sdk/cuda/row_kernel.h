// A row op on a GPU. A team of threads reads its row once for each pass, and the cache serves all but the first.
#pragma once

#include <opdock/sdk/cuda/fault.h>
#include <opdock/sdk/cuda/row_sweep.h>

OPDOCK_SDK_BEGIN
namespace detail {

/// Each block sums the label weights of some live rows.
template <class Formula, class T>
__global__ void weigh_rows(RowTensors<Formula, T> tensors, double* block_weights, opdock_fault* record) {
  double weight = 0;
  for (int64_t row = thread_in_grid(); row < tensors.rows; row += threads_in_grid()) {
    if (tensors.has_bad_label(row)) {
      raise(record, tensors.fault_at(row));
    } else if (tensors.is_live(row)) {
      weight += tensors.label_weight(row);
    }
  }
  weight = Block::sum(weight);
  if (Block::rank() == 0) block_weights[blockIdx.x] = weight;
}

/// A warp finds the factor of a sum of losses from what weigh_rows gave, or else from the number of rows.
template <class Formula, class T>
OPDOCK_KERNEL_INLINE double loss_factor(const RowTensors<Formula, T>& tensors, const double* block_weights, int count) {
  if (tensors.reduction != Reduction::mean) return 1;
  return tensors.factor(RowCounts<Formula>::kHasLabel ? team_total<Warp>(block_weights, count)
                                                      : static_cast<double>(tensors.rows));
}

template <class Formula, class T, int kOrder>
__global__ void __launch_bounds__(kMostRowThreads, sizeof(T) == sizeof(float) && kOrder < 2 ? 2 : 1)
    run_rows(RowTensors<Formula, T> tensors, RowTeam team, const double* block_weights, int count, double* block_sums) {
  using Sweep = RowSweep<Formula, T, kOrder>;
  const Sweep sweep(tensors, team, kOrder > 0 ? loss_factor(tensors, block_weights, count) : 1);
  using Passes = RowPasses<Formula, T, kOrder, Sweep>;
  typename Passes::Found found;
  Passes::run(sweep, found, tensors.wants_gradients);
  const T loss = sweep.finish(found.loss.raw);

  T* const losses = tensors.outputs[RowCounts<Formula>::kInputs].native();
  if (!RowCounts<Formula>::kIsLoss || !losses) return;
  const bool leads = team.rank() == 0 && team.index() < tensors.rows;
  if (tensors.reduction == Reduction::none) {
    if (leads) losses[team.index()] = loss;
    return;
  }
  const double sum = Block::sum(leads ? double{loss} : 0);
  if (Block::rank() == 0) block_sums[blockIdx.x] = sum;
}

template <class Formula, class T>
__global__ void reduce_rows(RowTensors<Formula, T> tensors, const double* block_weights, int count,
                            const double* block_sums, int64_t blocks) {
  const double total = team_total<Block>(block_sums, blocks) * loss_factor(tensors, block_weights, count);
  if (Block::rank() == 0) *tensors.outputs[RowCounts<Formula>::kInputs].native() = static_cast<T>(total);
}

template <class Formula, class T, int kOrder>
class RowKernel {
  using Counts = RowCounts<Formula>;

 public:
  RowKernel(const Call& call, Arena& arena)
      : call_(call),
        tensors_(call, kOrder),
        team_(RowTeam::for_rows(tensors_.rows, tensors_.size, tensors_.inner)),
        grid_(team_.grid(tensors_.rows)),
        weighing_blocks_(static_cast<int>(lesser(striding_grid(tensors_.rows).blocks, kMostWeighingBlocks))),
        block_weights_(arena.take<double>(weighing_blocks_)),
        block_sums_(arena.take<double>(grid_.blocks)) {}

  void run() const {
    if constexpr (Counts::kHasLabel)
      launch<weigh_rows<Formula, T>>(call_, {weighing_blocks_, kBlockThreads}, tensors_, block_weights_, call_.fault());
    launch<run_rows<Formula, T, kOrder>>(call_, grid_, tensors_, team_, block_weights_, weighing_blocks_, block_sums_);
    if constexpr (Counts::kIsLoss) {
      if (tensors_.reduction == Reduction::none || !tensors_.outputs[Counts::kInputs]) return;
      launch<reduce_rows<Formula, T>>(call_, {1, kBlockThreads}, tensors_, block_weights_, weighing_blocks_,
                                      block_sums_, grid_.blocks);
    }
  }

 private:
  static constexpr int64_t kMostWeighingBlocks = 64;  // every warp of run_rows adds their results up

  const Call& call_;
  RowTensors<Formula, T> tensors_;
  RowTeam team_;
  Grid grid_;
  int weighing_blocks_;
  double* block_weights_;
  double* block_sums_;
};

}  // namespace detail
OPDOCK_SDK_END

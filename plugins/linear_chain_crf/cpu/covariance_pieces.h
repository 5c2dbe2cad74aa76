// One long chain's mean and slopes, in pieces.
#pragma once

#include "cpu/valued_backward.h"
#include "cpu/valued_pieces.h"

OPDOCK_KERNELS_BEGIN

/// What the forward and backward sweeps take for chains of this many steps, of which there are `all_steps` in all.
template <class T, class Strips>
int64_t valued_bytes(int tags, int64_t row_size, int64_t steps, int64_t all_steps, bool with_backward) {
  return bytes_for<typename ValuedForward<T, Strips>::Scratch>(row_size, steps, PathValue::given, with_backward) +
         (with_backward ? bytes_for<typename ValuedBackward<T, Strips>::Scratch>(tags, row_size, steps, all_steps) : 0);
}

template <class T, class Strips>
void run_valued(ValuedForward<T, Strips>& forward) {
  forward.model.kind == PathValue::given ? forward.template run<PathValue::given>()
                                         : forward.template run<PathValue::surprisal>();
}

template <class T>
class CovariancePieces {
 public:
  CovariancePieces(const Call& call, const Layout& layout, bool with_backward, Arena& arena)
      : pieces_(call, layout, int64_t{with_backward ? 4 : 2} * layout.tags, arena),
        counts_size_(round_up(layout.tags * round_up(layout.tags, kLanes<T>), OPDOCK_WORKSPACE_ALIGNMENT)),
        counts_(arena.take<double>(pieces_.longest > 0 ? Cut<T>::kMostTasks : 0, counts_size_)),
        workers_(call,
                 pieces_.longest > 0
                     ? valued_bytes<T, Strips>(layout.tags, layout.tags * kLanes<T>, pieces_.longest, 0, with_backward)
                     : 0,
                 arena) {}

  /// If it is solved, it fills `totals` and the chain's slopes, and keeps the moves' slopes for add_counts().
  CutOutcome run(const ValuedModel<T>& model, const ValuedChain<T>& chain, bool counts_moves, ValuedTotals& totals) {
    struct alignas(OPDOCK_WORKSPACE_ALIGNMENT) Part : ValuedTotals {};
    Part parts[Cut<T>::kMostTasks];
    const CutOutcome outcome = pieces_.run(chain, tasks_, [&](const Batch& batch) {
      double* const counts = counts_moves ? counts_ + batch.task * counts_size_ : nullptr;
      if (batch.begins_task) parts[batch.task] = {};
      if (batch.begins_task && counts) std::fill_n(counts, counts_size_, 0.0);
      return sweep(model, batch, parts[batch.task], counts);
    });
    for (const Part& part : std::span(parts, outcome == CutOutcome::solved ? tasks_ : 0)) totals += part;
    return outcome;
  }

  void add_counts(const ScaledModel<T>& model, double* sums) const {
    for (int64_t task = 0; task < tasks_; ++task) {
      for (int at = 0; at < model.tags * model.padded_tags; ++at) sums[at] += counts_[task * counts_size_ + at];
    }
  }

 private:
  using Strips = LaneStrips<T>;
  using Pieces = ValuedPieces<T>;
  using Batch = typename Pieces::Batch;
  using Side = typename Pieces::Side;

  HWY_NOINLINE bool sweep(const ValuedModel<T>& model, const Batch& batch, ValuedTotals& totals, double* counts) const {
    Arena arena = workers_.of(batch.worker);
    ValuedForward<T, Strips> forward(model, batch.pieces, arena);
    run_valued(forward);
    if (!std::ranges::all_of(batch.pieces, &ValuedChain<T>::passed_guard)) return false;
    for (int lane = 0; lane < std::ssize(batch.pieces); ++lane) totals += forward.totals_of(lane);
    for (const Side& side : batch.sides) record_past(forward, side);
    if (!batch.pieces[0].slopes) return true;

    const ValuedBackward<T, Strips> backward(forward, arena);
    backward.sweep();
    for (const Side& side : batch.sides) record_future(backward, model.scaled.tags, side);
    backward.write_slopes();
    if (counts) backward.count(counts);
    return true;
  }

  // The alphas, and then the pasts, which two pieces centre differently.
  static void record_past(const ValuedForward<T, Strips>& forward, const Side& side) {
    Pieces::record_alphas(forward, side);
    const int tags = forward.model.scaled.tags;
    const auto sums = forward.sums_at(side.lane, side.step - 1);
    const auto past = [&](int tag) {
      return forward.scratch.pasts[forward.place_of(side.lane, side.step - 1, tag)] / sums.alphas;
    };
    double scale = 0;
    for (int tag = 0; tag < tags; ++tag) scale += std::abs(past(tag));
    for (int tag = 0; tag < tags; ++tag) {
      const JointNumber<T> alpha = side.numbers[tag];
      side.numbers[tags + tag] = {
          static_cast<T>(past(tag) - alpha.value * sums.mean()),
          static_cast<T>(2 * (alpha.slack * (scale + 1) + std::abs(past(tag)) * Pieces::kRounding))};
    }
  }

  // The onward weights, and then the slopes, beside the largest of those around the joint.
  static void record_future(const ValuedBackward<T, Strips>& backward, int tags, const Side& side) {
    Pieces::record_shares(tags, side.numbers + 2 * tags,
                          [&](int tag) { return backward.onward(side.lane, side.step, tag); });
    T scale = 0;
    for (int64_t step = side.step - kBlockSteps; step < side.step + kBlockSteps; ++step) {
      for (int tag = 0; tag < tags; ++tag) scale = greater(scale, std::abs(backward.slope(side.lane, step, tag)));
    }
    for (int tag = 0; tag < tags; ++tag)
      side.numbers[3 * tags + tag] = {backward.slope(side.lane, side.step, tag), scale * Pieces::kRounding};
  }

  Pieces pieces_;
  int64_t counts_size_;
  double* counts_;
  WorkerScratch workers_;
  int64_t tasks_ = 0;
};

OPDOCK_KERNELS_END

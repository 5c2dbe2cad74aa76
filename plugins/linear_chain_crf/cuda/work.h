// The device memory that the kernels of forward-backward pass their results on in.
#pragma once

#include "cuda/model.h"
#include "cuda/step_index.h"
#include "cuda/trellis.h"

OPDOCK_KERNELS_BEGIN

struct Solution {
  double log_partition;
  bool raised;  ///< See Sweep.
  bool redone;  ///< By another method, which left the marginals in place of beta.
};

/// What both ways of solving a batch need.
template <class T>
struct Batch {
  Request<T> request;
  StepIndex index;
  Model<T> model;
  double* totals;  ///< By sequence: the loss, or log Z.
  // Transition's gradient is summed in slices, each by one block, and the slices are then added in order.
  int64_t slices;
  double* slice_sums;

  Batch(const Call& call, Arena& arena, Job job, int64_t most_slices)
      : request(call, job),
        index(request.layout, arena),
        model(request.layout.tags, arena),
        totals(arena.take<double>(request.layout.sequences)) {
    constexpr int64_t kMostSums = int64_t{4} << 20;  // 32 MiB
    const bool counted = request.counts_moves;
    slices = counted ? lesser(most_slices, ceil_div(kMostSums, transition_size())) : most_slices;
    slice_sums = counted ? arena.take<double>(slices, transition_size()) : nullptr;
  }

  OPDOCK_INLINE int64_t transition_size() const {
    return int64_t{request.layout.tags + kFirstMoveRow} * request.layout.tags;
  }
  OPDOCK_KERNEL_INLINE T score(int paths, const Position& position, int tag) const {
    const bool denied = paths == kLabelledPaths && !request.layout.allows(position.row, position.tag, tag);
    return denied ? -kInfinity<T> : request.emission[position.row * request.layout.tags + tag];
  }
  OPDOCK_KERNEL_INLINE double factor() const {
    return reduction_factor(request.reduction, request.layout.sequences, static_cast<int64_t>(index.summary->steps));
  }
  /// A sequence's upstream gradient, in the counts' unit.
  OPDOCK_KERNEL_INLINE T share_of(int64_t sequence) const {
    return request.weight_of(sequence, 1) / *model.weight_unit;
  }
  /// For one thread.
  OPDOCK_KERNEL_INLINE void set_total(int64_t sequence, double total) const {
    totals[sequence] = total;
    if (request.totals && request.reduction == Reduction::none) request.totals[sequence] = static_cast<T>(total);
  }
};

/// What the stages leave behind of one set of paths.
template <class T>
struct Pass : Trellis<T> {
  double* peaks = nullptr;  ///< By position: the step's largest score.
  Solution* solutions = nullptr;

  Pass() = default;
  Pass(const Layout& layout, Arena& arena)
      : Trellis<T>(Trellis<T>::in_workspace(layout.tags, layout.rows, arena)),
        peaks(arena.take<double>(layout.rows)),
        solutions(arena.take<Solution>(layout.sequences)) {}
};

/// For a batch that is solved in stages, with a kernel for each.
template <class T>
struct Work : Batch<T> {
  int passes;  ///< 2 if a sequence could be partly labelled.
  Pass<T> all_paths;
  Pass<T> labelled_paths;
  double* gold_steps;  ///< By position: the labelled path's score there.
  double* golds;       ///< By sequence: that path's whole score, or log Z of the labelled paths.
  T* ends;             ///< By sequence: the gradients of its first and last rows.

  Work(const Batch<T>& batch, Arena& arena)
      : Batch<T>(batch),
        passes(batch.request.layout.may_be_partial ? 2 : 1),
        all_paths(batch.request.layout, arena),
        labelled_paths(passes == 2 ? Pass<T>(batch.request.layout, arena) : Pass<T>()),
        gold_steps(arena.take<double>(batch.request.layout.rows)),
        golds(arena.take<double>(batch.request.layout.sequences)),
        ends(arena.take<T>(batch.request.layout.sequences, 2, batch.request.layout.tags)) {}

  OPDOCK_INLINE int64_t problems() const { return this->request.layout.sequences * passes; }
  OPDOCK_KERNEL_INLINE Pass<T> trellis(int paths) const { return paths == kAllPaths ? all_paths : labelled_paths; }
  OPDOCK_KERNEL_INLINE static bool takes(int paths, const IndexedSequence& sequence) {
    return sequence.steps > 0 && (paths == kAllPaths || sequence.partial);
  }
  OPDOCK_KERNEL_INLINE bool has_gold(int paths, const IndexedSequence& sequence) const {
    return paths == kAllPaths && this->request.layout.labelled && !sequence.partial;
  }
  OPDOCK_KERNEL_INLINE bool is_forbidden(int64_t sequence) const { return golds[sequence] == -kInfinity<double>; }
};

OPDOCK_KERNELS_END

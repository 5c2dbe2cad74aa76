// The device memory that the kernels of forward-backward pass their results on in.
#pragma once

#include "cuda/step_index.h"
#include "request.h"
#include "scaling.h"

OPDOCK_KERNELS_BEGIN

/// A partly labelled sequence is solved twice: over all paths, and over those that agree with its labels.
enum Paths { kAllPaths, kLabelledPaths };

struct Solution {
  double log_partition;
  bool raised;  ///< Some state was raised to the floor.
  bool exact;   ///< It was redone in the log domain, which left the marginals in b.
};

/// The arrays of scaling.h, by position.
template <class T>
struct Trellis {
  int tags = 0;
  T* u_and_e = nullptr;  ///< Side by side, so that a sequence's rows can hold the log domain's doubles instead.
  T* b_rows = nullptr;
  T* factors = nullptr;      ///< What b was rescaled by.
  double* shifts = nullptr;  ///< What centring took from the step; NaN if the step cannot be scaled.
  Solution* solutions = nullptr;

  Trellis() = default;
  Trellis(const Layout& layout, Arena& arena)
      : tags(layout.tags),
        u_and_e(arena.take<T>(layout.rows, 2, tags)),
        b_rows(arena.take<T>(layout.rows, tags)),
        factors(arena.take<T>(layout.rows)),
        shifts(arena.take<double>(layout.rows)),
        solutions(arena.take<Solution>(layout.sequences)) {}

  /// A state that was raised is stored with a minus sign.
  OPDOCK_KERNEL_INLINE T* u(int64_t position) const { return u_and_e + position * 2 * tags; }
  OPDOCK_KERNEL_INLINE T* e(int64_t position) const { return u(position) + tags; }
  OPDOCK_KERNEL_INLINE T* b(int64_t position) const { return b_rows + position * tags; }
};

/// W's rows are padded with zeros to a multiple of this, for wide loads.
inline constexpr int kQuad = 4;

template <class T>
struct Model {
  int tags;
  int stride;
  Peaks<T>* peaks;
  T* column_peaks;  ///< NaN for a column that holds one.
  T* moves;
  T* reversed_moves;
  T* weight_unit;  ///< The largest upstream gradient. Counts are summed in this unit, so that they cannot overflow.

  Model(int tag_count, Arena& arena)
      : tags(tag_count),
        stride(static_cast<int>(round_up(tags, kQuad))),
        peaks(arena.take<Peaks<T>>(1)),
        column_peaks(arena.take<T>(tags)),
        moves(arena.take<T>(tags, stride)),
        reversed_moves(arena.take<T>(tags, stride)),
        weight_unit(arena.take<T>(1)) {}

  /// Of W, or going backward of its transpose. It is 0 beyond the tags.
  template <int kTags>
  OPDOCK_KERNEL_INLINE void load_column(bool forward, int tag, T (&column)[kTags]) const {
    const T* const matrix = forward ? moves : reversed_moves;
    OPDOCK_UNROLL
    for (int from = 0; from < kTags; ++from) column[from] = from < tags && tag < tags ? matrix[from * stride + tag] : 0;
  }
};

template <class T>
struct Work {
  Request<T> request;
  StepIndex index;
  Model<T> model;
  int passes;  ///< 2 if any label could be unknown.
  Trellis<T> all_paths;
  Trellis<T> labelled_paths;
  double* gold_steps;  ///< By position: the labelled path's score there.
  double* golds;       ///< By sequence: that path's whole score, or log Z of the labelled paths.
  double* totals;      ///< By sequence: the loss, or log Z.
  // Transition's gradient is summed in slices, each by one block, and the slices are then added in order.
  int64_t slices;
  double* slice_sums;
  T* ends;  ///< By sequence: the gradients of its first and last rows.

  Work(const Call& call, Arena& arena, Job job)
      : request(call, job),
        index(request.layout, arena),
        model(request.layout.tags, arena),
        passes(request.layout.may_be_unknown ? 2 : 1),
        all_paths(request.layout, arena) {
    constexpr int64_t kMostSlices = 512;
    constexpr int64_t kLeastSliceRows = 64;
    constexpr int64_t kMostSums = int64_t{4} << 20;  // 32 MiB
    const Layout& layout = request.layout;
    const bool counted = job == Job::gradient && call.output(kTransitionGradient);
    if (passes == 2) labelled_paths = Trellis<T>(layout, arena);
    gold_steps = arena.take<double>(layout.rows);
    golds = arena.take<double>(layout.sequences);
    totals = arena.take<double>(layout.sequences);
    slices = lesser(ceil_div(layout.rows, kLeastSliceRows), kMostSlices);
    if (counted) slices = lesser(slices, ceil_div(kMostSums, transition_size()));
    slice_sums = counted ? arena.take<double>(slices, transition_size()) : nullptr;
    ends = counted ? arena.take<T>(layout.sequences, 2, layout.tags) : nullptr;
  }

  OPDOCK_INLINE int64_t transition_size() const {
    return int64_t{request.layout.tags + kFirstMoveRow} * request.layout.tags;
  }
  OPDOCK_INLINE int64_t problems() const { return request.layout.sequences * passes; }
  OPDOCK_KERNEL_INLINE Trellis<T> trellis(int paths) const { return paths == kAllPaths ? all_paths : labelled_paths; }
  OPDOCK_KERNEL_INLINE static bool takes(int paths, const IndexedSequence& sequence) {
    return sequence.steps > 0 && (paths == kAllPaths || sequence.partial);
  }
  OPDOCK_KERNEL_INLINE bool has_gold(int paths, const IndexedSequence& sequence) const {
    return paths == kAllPaths && request.layout.labels && !sequence.partial;
  }

  OPDOCK_KERNEL_INLINE T score(int paths, const Position& position, int tag) const {
    const bool denied = paths == kLabelledPaths && position.tag != kUnknownTag && position.tag != tag;
    return denied ? -kInfinity<T> : request.emission[position.row * request.layout.tags + tag];
  }
  OPDOCK_KERNEL_INLINE double factor() const {
    return reduction_factor(request.reduction, request.layout.sequences, static_cast<int64_t>(index.summary->steps));
  }
  /// A sequence's upstream gradient, in the counts' unit.
  OPDOCK_KERNEL_INLINE T share_of(int64_t sequence) const {
    return request.weight_of(sequence, 1) / *model.weight_unit;
  }
  OPDOCK_KERNEL_INLINE bool is_forbidden(int64_t sequence) const { return golds[sequence] == -kInfinity<double>; }
};

OPDOCK_KERNELS_END

// The labelled path's share of the loss and of its gradients.
#pragma once

#include "cpu/sequences.h"
#include "request.h"

OPDOCK_KERNELS_BEGIN

/// Calls visit(row, step, tag) for each live row. A visit is so short that the loop must hold no other test.
template <class Visit>
HWY_INLINE void for_each_label(const Layout& layout, const Sequence sequence, const Visit& visit) {
  const auto without_holes = [&](const auto* labels) __attribute__((always_inline)) {
    for (int64_t step = 0; step < sequence.steps; ++step)
      visit(sequence.begin + step, step, labels[sequence.begin + step]);
  };
  if (sequence.has_holes()) {
    for_each_step(layout, sequence, [&](int64_t row, int64_t step) { visit(row, step, layout.labels[row]); });
  } else if (layout.labels.wide) {
    without_holes(static_cast<const int64_t*>(layout.labels.data));
  } else {
    without_holes(static_cast<const int32_t*>(layout.labels.data));
  }
}

/// Some steps of a sequence that follow one another.
struct Stretch {
  Sequence rows;
  int64_t from_row;  ///< Transition's row for the move into the first of them.
  bool is_last;

  static Stretch all_of(const Sequence& sequence) { return {sequence, kStartRow, true}; }

  /// `begin` is the sequence's, or the end of the stretch before.
  static Stretch from(int64_t begin, int64_t steps, const Layout& layout, const Sequence& sequence) {
    int64_t end = begin + (sequence.has_holes() ? 0 : steps);
    for (int64_t live = end - begin; live < steps; ++end) live += layout.is_live(end) ? 1 : 0;
    return {{sequence.index, begin, end, steps, sequence.partial},
            begin == sequence.begin ? int64_t{kStartRow} : kFirstMoveRow + layout.labels[begin - 1],
            end == sequence.end};
  }
};

template <class T>
HWY_NOINLINE double gold_score(const Request<T>& request, const Stretch& stretch) {
  const auto sum = [&](const auto emission, const auto transition) __attribute__((always_inline)) {
    const int64_t tags = request.layout.tags;
    double emissions = 0;
    double moves = 0;
    int64_t from_row = stretch.from_row;
    for_each_label(request.layout, stretch.rows, [&](int64_t row, int64_t /*step*/, int64_t tag) {
      emissions += emission[row * tags + tag];
      moves += transition[from_row * tags + tag];
      from_row = kFirstMoveRow + tag;
    });
    return emissions + moves + (stretch.is_last ? transition[kEndRow * tags + from_row - kFirstMoveRow] : 0);
  };
  return request.emission.is_native() && request.transition.is_native()
             ? sum(request.emission.native(), request.transition.native())
             : sum(request.emission, request.transition);
}

/// `marginals` are the stretch's. `sums` is Transition's gradient, with rows `stride` apart, or null.
template <class T>
HWY_NOINLINE void subtract_gold(const Layout& layout, const Stretch& stretch, T weight, T* marginals, double* sums,
                                int64_t stride) {
  const int64_t tags = layout.tags;
  const auto from_marginals = [=](int64_t /*row*/, int64_t step, int64_t tag) {
    marginals[step * tags + tag] -= weight;
  };
  if (!sums) return for_each_label(layout, stretch.rows, from_marginals);
  int64_t from_row = stretch.from_row;
  for_each_label(layout, stretch.rows, [&](int64_t row, int64_t step, int64_t tag) {
    from_marginals(row, step, tag);
    sums[from_row * stride + tag] -= weight;
    from_row = kFirstMoveRow + tag;
  });
  if (stretch.is_last) sums[kEndRow * stride + from_row - kFirstMoveRow] -= weight;
}

OPDOCK_KERNELS_END

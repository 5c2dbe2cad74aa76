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

template <class T>
HWY_NOINLINE double gold_score(const Request<T>& request, const Sequence& sequence) {
  const auto sum = [&](const auto emission, const auto transition) __attribute__((always_inline)) {
    const int64_t tags = request.layout.tags;
    double emissions = 0;
    double moves = 0;
    int64_t from_row = kStartRow;
    for_each_label(request.layout, sequence, [&](int64_t row, int64_t /*step*/, int64_t tag) {
      emissions += emission[row * tags + tag];
      moves += transition[from_row * tags + tag];
      from_row = kFirstMoveRow + tag;
    });
    return emissions + moves + transition[kEndRow * tags + from_row - kFirstMoveRow];
  };
  return request.emission.is_native() && request.transition.is_native()
             ? sum(request.emission.native(), request.transition.native())
             : sum(request.emission, request.transition);
}

/// `sums` is Transition's gradient, with rows `stride` apart, or null.
template <class T>
HWY_NOINLINE void subtract_gold(const Layout& layout, const Sequence& sequence, T weight, T* marginals, double* sums,
                                int64_t stride) {
  const int64_t tags = layout.tags;
  const auto from_marginals = [=](int64_t /*row*/, int64_t step, int64_t tag) {
    marginals[step * tags + tag] -= weight;
  };
  if (!sums) return for_each_label(layout, sequence, from_marginals);
  int64_t from_row = kStartRow;
  for_each_label(layout, sequence, [&](int64_t row, int64_t step, int64_t tag) {
    from_marginals(row, step, tag);
    sums[from_row * stride + tag] -= weight;
    from_row = kFirstMoveRow + tag;
  });
  sums[kEndRow * stride + from_row - kFirstMoveRow] -= weight;
}

OPDOCK_KERNELS_END

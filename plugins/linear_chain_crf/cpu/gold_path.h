// The gold path's share of the loss and of its gradients, over some steps of a chain that has labels.
#pragma once

#include "cpu/chain.h"
#include "layout.h"

OPDOCK_KERNELS_BEGIN

/// Calls visit(step, tag, the tag before) for the steps from `first`, which is not 0, to before `end`.
template <class Visit>
HWY_INLINE void for_each_move(Integers labels, int64_t first, int64_t end, const Visit& visit) {
  const auto follow = [&](const auto* tags) OPDOCK_INLINE_LAMBDA {
    int64_t before = tags[first - 1];
    HWY_UNROLL(2)
    for (int64_t step = first; step < end; ++step) {
      const int64_t tag = tags[step];
      visit(step, tag, before);
      before = tag;
    }
  };
  labels.wide ? follow(static_cast<const int64_t*>(labels.data)) : follow(static_cast<const int32_t*>(labels.data));
}

template <class T>
HWY_NOINLINE double gold_score(const Chain<T>& chain, Floats<T> transition, int64_t tags, int64_t first, int64_t end) {
  double total = 0;
  if (first == 0) total += double{chain.scores[chain.labels[0]]} + transition[kStartRow * tags + chain.labels[0]];
  if (end == chain.steps) total += transition[kEndRow * tags + chain.labels[end - 1]];
  const auto add_moves = [&, scores = chain.scores](const auto all) OPDOCK_INLINE_LAMBDA {
    for_each_move(chain.labels, greater<int64_t>(first, 1), end, [&](int64_t step, int64_t tag, int64_t before) {
      total += double{scores[step * tags + tag]} + all[(kFirstMoveRow + before) * tags + tag];
    });
  };
  transition.is_native() ? add_moves(transition.native()) : add_moves(transition);
  return total;
}

/// From the marginals, and from the counts, whose rows lie `stride` apart.
template <class T>
HWY_NOINLINE void subtract_gold(const Chain<T>& chain, MoveCounts counts, int64_t tags, int64_t stride, int64_t first,
                                int64_t end) {
  T* const marginals = chain.marginals;
  const T weight = chain.weight;
  if (first == 0) marginals[chain.labels[0]] -= weight;
  for_each_move(chain.labels, greater<int64_t>(first, 1), end, [=](int64_t step, int64_t tag, int64_t before) {
    marginals[step * tags + tag] -= weight;
    if (counts.sums) counts.sums[before * stride + tag] -= weight;
  });
}

OPDOCK_KERNELS_END

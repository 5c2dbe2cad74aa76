// A sweep with a thread for each tag. See columns.h.
#pragma once

#include "cuda/columns.h"
#include "cuda/sweep.h"

OPDOCK_KERNELS_BEGIN

template <class T, int kTags>
inline constexpr int64_t kSweepSharedBytes = int64_t{2} * kTags * sizeof(T);

/// `entry` is what arrives at this thread's tag in the first turn. Returns its last state.
template <int kTags, class T, class AnySweep>
OPDOCK_KERNEL_INLINE T sweep_with_registers(const Work<T>& work, int paths, AnySweep& sweep, T entry) {
  using Team = TeamFor<kTags>;
  const Trellis<T> trellis = work.trellis(paths);
  T* const shared = shared_memory<T>() + Team::index_in_block() * 2 * kTags;
  const int tags = trellis.tags;
  const int tag = Team::rank();
  const int64_t steps = sweep.steps();
  T column[kTags];
  work.model.load_column(sweep.forward, tag, column);
  const auto e_at = [&](int64_t turn) {
    return tag < tags && turn < steps ? trellis.e(sweep.position(turn))[tag] : T{0};
  };

  T state = tag < tags ? sweep.settle(trellis, 0, tag, entry, 1, e_at(0)) : 0;
  T coming[kStepsAhead];
  OPDOCK_UNROLL
  for (int slot = 0; slot < kStepsAhead; ++slot) coming[slot] = e_at(1 + slot);
  for (int64_t first = 1; first < steps; first += kStepsAhead) {
    OPDOCK_UNROLL
    for (int slot = 0; slot < kStepsAhead; ++slot) {
      if (first + slot >= steps) break;
      // The rows take turns, so one barrier a step is enough.
      T* const states = shared + slot % 2 * kTags;
      if (tag < kTags) states[tag] = state;
      Team::sync();
      T sums[kStrands] = {};
      T products[kStrands] = {};
      OPDOCK_UNROLL
      for (int from = 0; from < kTags; ++from) {
        sums[from % kStrands] += states[from];
        products[from % kStrands] += states[from] * column[from];
      }
      const Rescaling<T> rescaling((sums[0] + sums[1]) + (sums[2] + sums[3]));
      sweep.exponents += rescaling.exponent;
      const T product = (products[0] + products[1]) + (products[2] + products[3]);
      if (tag < tags) state = sweep.settle(trellis, first + slot, tag, product, rescaling.factor, coming[slot]);
      coming[slot] = e_at(first + slot + kStepsAhead);
    }
  }
  return state;
}

OPDOCK_KERNELS_END

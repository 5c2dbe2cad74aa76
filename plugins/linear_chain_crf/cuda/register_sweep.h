// A sweep with a thread for each tag. See columns.h.
#pragma once

#include "cuda/columns.h"
#include "cuda/sweep.h"

OPDOCK_KERNELS_BEGIN

template <class T, int kTags>
inline constexpr int64_t kSweepSharedBytes = int64_t{2} * kTags * sizeof(T);

template <class T>
struct Product {
  T of_column;
  T sum;  ///< Of the states.
};

template <class T, int kTags>
OPDOCK_KERNEL_INLINE Product<T> multiply_column(const T* states, const T (&column)[kTags]) {
  T sums[kStrands];
  T products[kStrands];
  OPDOCK_UNROLL
  for (int from = 0; from < kTags; ++from) {
    const int strand = from % kStrands;
    sums[strand] = from < kStrands ? states[from] : sums[strand] + states[from];
    products[strand] = from < kStrands ? states[from] * column[from] : products[strand] + states[from] * column[from];
  }
  return {(products[0] + products[1]) + (products[2] + products[3]), (sums[0] + sums[1]) + (sums[2] + sums[3])};
}

/// `entry` is what arrives at this thread's tag in the first turn. Returns its last state.
/// Without kKeeps, it stores nothing and raises nothing.
template <int kTags, bool kKeeps = true, class T>
OPDOCK_KERNEL_INLINE T sweep_with_registers(const Model<T>& model, const Trellis<T>& trellis, Sweep<T>& sweep,
                                            T entry) {
  using Team = TeamFor<kTags>;
  constexpr int kAhead = kStepsAhead<kTags>;
  T* const shared = shared_memory<T>() + Team::index_in_block() * 2 * kTags;
  const int tag = Team::rank();
  const bool holds_tag = tag < trellis.tags;
  T column[kTags];
  model.load_column(sweep.forward, tag, column);

  const int64_t start = sweep.position(0);
  const int direction = sweep.forward ? 1 : -1;
  const int exps_step = direction * trellis.pair_stride;
  const int kept_step = sweep.forward ? trellis.pair_stride : -trellis.stride;
  const T* exps = trellis.exps(start) + tag;
  T* kept = sweep.kept_row(trellis, start) + tag;
  T* factor = trellis.factors + start;
  const bool keeps_factors = kKeeps && !sweep.forward && tag == 0;
  const T floor = kKeeps && holds_tag ? sweep.floor() : 0;
  const auto arrive = [&](T arriving, T own_exp) {
    const auto [state, to_keep] = sweep.arrive(arriving, floor, own_exp);
    if (kKeeps && holds_tag) *kept = to_keep;
    kept += kept_step;
    return state;
  };
  const auto load_ahead = [&](int steps, T(&to)[kAhead]) {
    OPDOCK_UNROLL
    for (int slot = 0; slot < kAhead; ++slot) {
      exps += exps_step;
      to[slot] = holds_tag && slot < steps ? *exps : 0;
    }
  };

  const T first_exp = holds_tag ? *exps : 0;
  T coming[kAhead];
  load_ahead(static_cast<int>(lesser<int64_t>(sweep.steps() - 1, kAhead)), coming);
  T state = arrive(holds_tag ? entry : 0, first_exp);
  for (int64_t left = sweep.steps() - 1; left > 0; left -= kAhead) {
    const auto known = static_cast<int>(lesser<int64_t>(left, 2 * kAhead));
    T present[kAhead];
    OPDOCK_UNROLL
    for (int slot = 0; slot < kAhead; ++slot) present[slot] = coming[slot];
    load_ahead(known - kAhead, coming);
    int exponents = 0;
    OPDOCK_UNROLL
    for (int slot = 0; slot < kAhead; ++slot) {
      if (slot >= known) break;
      // The rows take turns, so one barrier a step is enough.
      T* const states = shared + slot % 2 * kTags;
      if (tag < kTags) states[tag] = state;
      Team::sync();
      const Product<T> product = multiply_column(states, column);
      const Rescaling<T> rescaling(product.sum);
      sweep.raised |= product.sum < floor;
      exponents += rescaling.exponent;
      factor += direction;
      if (keeps_factors) *factor = rescaling.factor;
      state = arrive(product.of_column * rescaling.factor, present[slot]);
    }
    sweep.exponents += exponents;
  }
  return state;
}

OPDOCK_KERNELS_END

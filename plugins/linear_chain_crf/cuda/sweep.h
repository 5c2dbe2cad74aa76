// The two recursions of scaling.h, which run at the same time, in a team each.
//
// Backward rescales by its own sums instead of forward's. It needs no floor: forward keeps every state's weight above
// the floor, so what backward loses to underflow cannot matter.
#pragma once

#include "cuda/work.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct Rescaling {
  T factor;  ///< The power of two that brings a sum to [1, 2).
  int exponent;

  OPDOCK_KERNEL_INLINE explicit Rescaling(T sum) {
    using Bits = std::conditional_t<sizeof(T) == sizeof(float), uint32_t, uint64_t>;
    constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
    constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
    exponent = static_cast<int>(same_bits<Bits>(sum) >> kFractionBits) - kBias;
    factor = same_bits<T>(static_cast<Bits>(kBias - exponent) << kFractionBits);
  }
};

/// One direction through one sequence.
template <class T>
struct Sweep {
  Trellis<T> trellis;
  IndexedSequence sequence;
  bool forward;
  int64_t exponents = 0;
  bool raised = false;

  OPDOCK_KERNEL_INLINE int64_t position(int64_t turn) const {
    return sequence.first + (forward ? turn : sequence.steps - 1 - turn);
  }

  /// Stores a tag's state, from its product with W, and returns what the next product takes.
  OPDOCK_KERNEL_INLINE T settle(int64_t at, int tag, T product, Rescaling<T> rescaling, T e) {
    const T arriving = product * rescaling.factor;
    if (!forward) {
      trellis.b(at)[tag] = arriving;
      if (tag == 0) trellis.factors[at] = rescaling.factor;
      return arriving * e;
    }
    const bool low = arriving < Guard<T>::kFloor;
    const T state = (low ? Guard<T>::kFloor : arriving) * e;
    raised |= low;
    trellis.u(at)[tag] = low ? -state : state;
    return state;
  }
};

/// A thread for each tag, with its column of W in registers. `shared` has two rows of kTags. Returns this thread's
/// part of the last step's sum.
template <class Team, int kTags, class T>
OPDOCK_KERNEL_INLINE T sweep_with_registers(Sweep<T>& sweep, const T* matrix, T* shared) {
  constexpr int kAhead = 4;    // Steps whose e is being loaded, to hide the memory's latency.
  constexpr int kStrands = 4;  // Independent sums, to hide the arithmetic's.
  const int tags = sweep.trellis.tags;
  const int tag = Team::rank();
  const int64_t steps = sweep.sequence.steps;
  T column[kTags];
  OPDOCK_UNROLL
  for (int from = 0; from < kTags; ++from) column[from] = from < tags && tag < tags ? matrix[from * tags + tag] : 0;
  const auto e_at = [&](int64_t turn) {
    return tag < tags && turn < steps ? sweep.trellis.e(sweep.position(turn))[tag] : T{0};
  };

  T state = tag < tags ? sweep.settle(sweep.position(0), tag, 1, Rescaling<T>(1), e_at(0)) : 0;
  T coming[kAhead];
  OPDOCK_UNROLL
  for (int slot = 0; slot < kAhead; ++slot) coming[slot] = e_at(1 + slot);
  for (int64_t first = 1; first < steps; first += kAhead) {
    OPDOCK_UNROLL
    for (int slot = 0; slot < kAhead; ++slot) {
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
      if (tag < tags) state = sweep.settle(sweep.position(first + slot), tag, product, rescaling, coming[slot]);
      coming[slot] = e_at(first + slot + kAhead);
    }
  }
  return state;
}

/// For any number of tags. `shared` has two rows of them.
template <class T>
OPDOCK_KERNEL_INLINE T sweep_with_memory(Sweep<T>& sweep, const T* matrix, T* shared) {
  const int tags = sweep.trellis.tags;
  T part = 0;
  for (int64_t turn = 0; turn < sweep.sequence.steps; ++turn) {
    const T* const before = shared + (turn + 1) % 2 * tags;
    const Rescaling<T> rescaling(turn == 0 ? 1 : Block::sum(part));  // Its barriers also publish `before`.
    sweep.exponents += rescaling.exponent;
    const int64_t at = sweep.position(turn);
    part = 0;
    for (int tag = Block::rank(); tag < tags; tag += Block::size()) {
      T product = turn == 0 ? 1 : 0;
      for (int from = 0; turn > 0 && from < tags; ++from) product += before[from] * matrix[int64_t{from} * tags + tag];
      part += shared[turn % 2 * tags + tag] = sweep.settle(at, tag, product, rescaling, sweep.trellis.e(at)[tag]);
    }
  }
  return part;
}

/// A team for each sequence, set of paths and direction. With kTags of 0, W stays in memory.
template <class T, class Team, int kTags>
__global__ void __launch_bounds__(kTags == 0 ? 1024 : 128) sweep_sequences(Work<T> work) {
  const int64_t sequence = Team::index() / 2 / work.passes;
  const int paths = static_cast<int>(Team::index() / 2 % work.passes);
  if (sequence >= work.request.layout.sequences || !work.takes(paths, work.index.sequences[sequence])) return;
  Sweep<T> sweep{work.trellis(paths), work.index.sequences[sequence], Team::index() % 2 == 0};
  const T* const matrix = sweep.forward ? work.model.moves : work.model.reversed_moves;
  T part = 0;
  if constexpr (kTags == 0) {
    part = sweep_with_memory(sweep, matrix, shared_memory<T>());
  } else {
    part = sweep_with_registers<Team, kTags>(sweep, matrix, shared_memory<T>() + Team::index_in_block() * 2 * kTags);
  }

  // Each direction also adds up one of the arrays that the steps left behind.
  const bool has_gold = paths == kAllPaths && work.request.layout.labels && !sweep.sequence.partial;
  if (!sweep.forward && !has_gold) return;
  const double* const terms = (sweep.forward ? sweep.trellis.shifts : work.gold_steps) + sweep.sequence.first;
  double total = 0;
  for (int64_t step = Team::rank(); step < sweep.sequence.steps; step += Team::size()) total += terms[step];
  total = Team::sum(total);
  const T last_sum = Team::sum(part);
  const bool raised = Team::sum(sweep.raised ? 1 : 0) > 0;
  if (Team::rank() != 0) return;
  if (sweep.forward) {
    total += work.model.peaks->removed_from(sweep.sequence.steps);
    sweep.trellis.solutions[sequence] = {log_partition_from(total, static_cast<double>(sweep.exponents), last_sum),
                                         raised, false};
  } else {
    work.golds[sequence] = total;
  }
}

template <class T, int kTags>
void launch_register_sweep(const Call& call, const Work<T>& work, int64_t teams) {
  constexpr int64_t kRowsBytes = 2 * kTags * sizeof(T);
  if constexpr (kTags <= kWarpSize) {
    constexpr int kWarps = 2;  // Small blocks spread a small batch over the whole GPU.
    launch<sweep_sequences<T, Warp, kTags>>(call, {ceil_div(teams, kWarps), kWarps * kWarpSize, kWarps * kRowsBytes},
                                            work);
  } else {
    launch<sweep_sequences<T, Block, kTags>>(call, {teams, static_cast<int>(round_up(kTags, kWarpSize)), kRowsBytes},
                                             work);
  }
}

template <class T>
void launch_sweeps(const Call& call, const Work<T>& work) {
  const int tags = work.request.layout.tags;
  const int64_t teams = work.request.layout.sequences * work.passes * 2;
  if (tags <= 12) return launch_register_sweep<T, 12>(call, work, teams);
  if (tags <= 32) return launch_register_sweep<T, 32>(call, work, teams);
  // A column of doubles takes twice the registers.
  constexpr int kMostInRegisters = sizeof(T) == sizeof(float) ? 96 : 64;
  if (tags <= kMostInRegisters) return launch_register_sweep<T, kMostInRegisters>(call, work, teams);
  const auto threads = static_cast<int>(lesser<int64_t>(round_up(tags, kWarpSize), 1024));
  launch<sweep_sequences<T, Block, 0>>(call, {teams, threads, int64_t{2} * tags * int64_t{sizeof(T)}}, work);
}

OPDOCK_KERNELS_END

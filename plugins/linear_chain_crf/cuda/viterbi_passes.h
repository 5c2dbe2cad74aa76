// The passes of decoding.h on a GPU: forward in two forms, and the way back.
#pragma once

#include "cuda/columns.h"
#include "cuda/step_index.h"
#include "next_best.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct ViterbiWork {
  Decoding<T> decoding;
  StepIndex index;
  BackPointers back;
  T* best;  ///< By position. This and the next are only for the paths after the best.
  FoundPath* found;

  ViterbiWork(const Call& call, Arena& arena)
      : decoding(call),
        index(decoding.layout, arena),
        back(BackPointers::take(arena, decoding.layout.tags, decoding.layout.rows * decoding.layout.tags)) {
    const bool several = decoding.count > 1;
    best = arena.take<T>(several ? decoding.layout.rows : 0, decoding.layout.tags);
    found = arena.take<FoundPath>(several ? decoding.layout.sequences : 0, decoding.count);
  }
};

/// See next_best.h.
template <class T>
struct DeviceLattice {
  const ViterbiWork<T>& work;
  IndexedSequence sequence;

  OPDOCK_KERNEL_INLINE int64_t first_state(int64_t step) const {
    return (sequence.first + step) * work.decoding.layout.tags;
  }
  OPDOCK_KERNEL_INLINE int64_t steps() const { return sequence.steps; }
  OPDOCK_KERNEL_INLINE int64_t row(int64_t step) const { return work.index.positions[sequence.first + step].row; }
  OPDOCK_KERNEL_INLINE T* best(int64_t step) const { return work.best + first_state(step); }
  OPDOCK_KERNEL_INLINE int back(int64_t step, int tag) const { return work.back[first_state(step) + tag]; }
  OPDOCK_KERNEL_INLINE T move(int from, int to) const { return work.decoding.score(kFirstMoveRow + from, to); }
  OPDOCK_KERNEL_INLINE static bool may_turn(const T* /*scores*/, int /*to*/, double /*least*/) { return true; }
};

/// For any number of tags, by a block. `shared` has two rows of them, which take turns.
template <class T>
OPDOCK_KERNEL_INLINE BestEnding forward_with_memory(const DeviceLattice<T>& lattice, T* shared) {
  const Decoding<T>& decoding = lattice.work.decoding;
  const int tags = decoding.layout.tags;
  double subtracted = 0;
  bool spoilt = false;
  for (int64_t step = 0; step < lattice.steps(); ++step) {
    const T* const before = shared + (step + 1) % 2 * tags;
    T* const now = shared + step % 2 * tags;
    const int64_t emissions = lattice.row(step) * tags;
    T peak = -kInfinity<T>;
    for (int tag = Block::rank(); tag < tags; tag += Block::size()) {
      const T emission = decoding.emission[emissions + tag];
      T arriving = step == 0 ? decoding.score(kStartRow, tag) : -kInfinity<T>;
      int source = 0;
      for (int from = 0; step > 0 && from < tags; ++from) {
        const T move = lattice.move(from, tag);
        const T offered = before[from] + move;
        spoilt |= offered != offered || move == kInfinity<T>;
        if (offered > arriving) source = from;
        arriving = greater(arriving, offered);
      }
      lattice.work.back.set(lattice.first_state(step) + tag, source);
      peak = greater(peak, now[tag] = arriving + emission);
    }
    peak = Block::largest(peak);
    const T shift = peak == -kInfinity<T> ? 0 : peak;
    subtracted += shift;
    for (int tag = Block::rank(); tag < tags; tag += Block::size()) {
      now[tag] -= shift;
      if (decoding.count > 1) lattice.best(step)[tag] = now[tag];
    }
    Block::sync();
  }
  const bool has_nan = Block::sum(spoilt ? 1 : 0) > 0;
  return best_ending(decoding, shared + (lattice.steps() - 1) % 2 * tags, 1, has_nan ? kNaN<double> : subtracted);
}

template <int kTags, class T>
OPDOCK_KERNEL_INLINE T shift_among(const T* states) {
  T peaks[kStrands];
  OPDOCK_UNROLL
  for (int from = 0; from < kTags; ++from)
    peaks[from % kStrands] = from < kStrands ? states[from] : std::fmax(peaks[from % kStrands], states[from]);
  const T peak = std::fmax(std::fmax(peaks[0], peaks[1]), std::fmax(peaks[2], peaks[3]));
  return peak == -kInfinity<T> ? 0 : peak;
}

template <class T>
struct Winner {
  T score;
  int from;

  OPDOCK_KERNEL_INLINE Winner against(Winner higher) const { return higher.score > score ? higher : *this; }
};

/// Each strand takes neighbouring tags, so that a tie still goes to the lowest.
template <int kTags, class T>
OPDOCK_KERNEL_INLINE Winner<T> winner_among(const T* states, T shift, const T (&column)[kTags]) {
  constexpr int kEach = kTags / kStrands;
  Winner<T> winners[kStrands];
  OPDOCK_UNROLL
  for (int from = 0; from < kTags; ++from) {
    const Winner<T> offer{states[from] - shift + column[from], from};
    winners[from / kEach] = from % kEach == 0 ? offer : winners[from / kEach].against(offer);
  }
  return winners[0].against(winners[1]).against(winners[2].against(winners[3]));
}

/// The same bits, with a thread for each tag; see columns.h. The scores are shared before their maximum is subtracted,
/// and each thread finds that for itself, so a step has one barrier and no shuffle. `shared` has two rows of kTags.
template <int kTags, class T>
OPDOCK_KERNEL_INLINE BestEnding forward_with_registers(const DeviceLattice<T>& lattice, T* shared) {
  using Team = TeamFor<kTags>;
  const Decoding<T>& decoding = lattice.work.decoding;
  const int tags = decoding.layout.tags;
  const int tag = Team::rank();
  const int64_t steps = lattice.steps();
  bool spoilt = false;
  T column[kTags];
  OPDOCK_UNROLL
  for (int from = 0; from < kTags; ++from) {
    column[from] = from < tags && tag < tags ? lattice.move(from, tag) : -kInfinity<T>;
    spoilt |= steps > 1 && !(column[from] < kInfinity<T>);
  }

  // A step's row is loaded a round before its emission, which is loaded a round before its use.
  const auto row_at = [&](int64_t step) { return lattice.row(lesser(step, steps - 1)); };
  const auto emission_in = [&](int64_t row) { return tag < tags ? decoding.emission[row * tags + tag] : T{0}; };
  int64_t rows[kStepsAhead];
  T coming[kStepsAhead];
  OPDOCK_UNROLL
  for (int slot = 0; slot < kStepsAhead; ++slot) {
    coming[slot] = emission_in(row_at(slot));
    rows[slot] = row_at(slot + kStepsAhead);
  }

  T arriving = tag < tags ? decoding.score(kStartRow, tag) : -kInfinity<T>;
  T best = 0;
  double subtracted = 0;
  for (int64_t first = 0; first < steps; first += kStepsAhead) {
    OPDOCK_UNROLL
    for (int slot = 0; slot < kStepsAhead; ++slot) {
      const int64_t step = first + slot;
      if (step >= steps) break;
      T* const states = shared + slot % 2 * kTags;
      const T state = arriving + coming[slot];
      coming[slot] = emission_in(rows[slot]);
      rows[slot] = row_at(step + 2 * kStepsAhead);
      spoilt |= state != state;
      if (tag < kTags) states[tag] = state;
      Team::sync();

      const T shift = shift_among<kTags>(states);
      subtracted += shift;
      best = state - shift;
      const Winner<T> winner = winner_among(states, shift, column);
      arriving = winner.score;
      if (tag < tags && decoding.count > 1) lattice.best(step)[tag] = best;
      if (tag < tags && step + 1 < steps) lattice.work.back.set(lattice.first_state(step + 1) + tag, winner.from);
    }
  }
  Team::sync();
  if (tag < tags) shared[tag] = best;
  Team::sync();
  const bool has_nan = Team::sum(spoilt ? 1 : 0) > 0;
  return best_ending(decoding, shared, 1, has_nan ? kNaN<double> : subtracted);
}

/// How many back-pointers trace_back holds at once.
OPDOCK_INLINE int traced_at_once(int tags) { return greater(tags, 2048); }

/// Writes the best path. Each pointer names the next, so the team fetches some steps' worth at a time into `shared`.
template <class Team, class T>
OPDOCK_KERNEL_INLINE void trace_back(const DeviceLattice<T>& lattice, int tag, uint16_t* shared) {
  const int tags = lattice.work.decoding.layout.tags;
  const int most_steps = lesser(traced_at_once(tags) / tags, Team::size());
  for (int64_t end = lattice.steps(); end > 0; end -= most_steps) {
    const int64_t first = greater<int64_t>(end - most_steps, 0);
    const int count = static_cast<int>(end - first);
    Team::sync();
    for (int at = Team::rank(); at < count * tags; at += Team::size())
      shared[at] = first == 0 && at < tags ? 0 : lattice.work.back[lattice.first_state(first) + at];
    Team::sync();
    int own = 0;
    for (int step = count - 1; step >= 0; --step) {
      if (step == Team::rank()) own = tag;
      tag = shared[step * tags + tag];
    }
    if (Team::rank() < count) lattice.work.decoding.paths[lattice.row(first + Team::rank())] = own;
  }
  Team::sync();
}

OPDOCK_KERNELS_END

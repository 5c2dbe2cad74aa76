// The device memory that Viterbi's kernels pass their results on in.
#pragma once

#include "cuda/step_index.h"
#include "next_best.h"

OPDOCK_KERNELS_BEGIN

/// Up to this many tags, a back-pointer is one byte. Above, it is two.
inline constexpr int kMostTagsInAByte = 256;

struct BackPointers {
  void* data;
  bool wide;

  OPDOCK_INLINE static int64_t bytes_each(int tags) { return tags > kMostTagsInAByte ? 2 : 1; }
  static BackPointers take(Arena& arena, int tags, int64_t count) {
    return {arena.take<uint8_t>(count, bytes_each(tags)), tags > kMostTagsInAByte};
  }

  OPDOCK_KERNEL_INLINE int operator[](int64_t at) const {
    return wide ? static_cast<const uint16_t*>(data)[at] : static_cast<const uint8_t*>(data)[at];
  }
  OPDOCK_KERNEL_INLINE void set(int64_t at, int tag) const {
    if (wide) {
      static_cast<uint16_t*>(data)[at] = static_cast<uint16_t>(tag);
    } else {
      static_cast<uint8_t*>(data)[at] = static_cast<uint8_t>(tag);
    }
  }
};

template <class T>
struct ViterbiWork {
  Decoding<T> decoding;
  StepIndex index;
  BackPointers back;
  T* last_rows;         ///< By sequence: its last step's `best`.
  BestEnding* endings;  ///< By sequence.
  T* best;              ///< By position. This and the next are only for the paths after the best.
  FoundPath* found;

  ViterbiWork(const Call& call, Arena& arena)
      : decoding(call),
        index(decoding.layout, arena),
        back(BackPointers::take(arena, decoding.layout.tags, decoding.layout.rows * decoding.layout.tags)),
        last_rows(arena.take<T>(decoding.layout.sequences, decoding.layout.tags)),
        endings(arena.take<BestEnding>(decoding.layout.sequences)) {
    const bool several = decoding.count > 1;
    best = arena.take<T>(several ? decoding.layout.rows : 0, decoding.layout.tags);
    found = arena.take<FoundPath>(several ? decoding.layout.sequences : 0, decoding.count);
  }
};

/// One sequence; see next_best.h. Past the batch's last, it has no steps.
template <class T>
struct DeviceLattice {
  const ViterbiWork<T>& work;
  int64_t index;
  IndexedSequence sequence;

  OPDOCK_KERNEL_INLINE DeviceLattice(const ViterbiWork<T>& all, int64_t number)
      : work(all),
        index(number),
        sequence(number < all.decoding.layout.sequences ? all.index.sequences[number] : IndexedSequence{}) {}

  OPDOCK_KERNEL_INLINE int tags() const { return work.decoding.layout.tags; }
  OPDOCK_KERNEL_INLINE int64_t first_state(int64_t step) const { return (sequence.first + step) * tags(); }
  OPDOCK_KERNEL_INLINE int64_t steps() const { return sequence.steps; }
  OPDOCK_KERNEL_INLINE int64_t row(int64_t step) const { return work.index.row_of(sequence, step); }
  OPDOCK_KERNEL_INLINE T* best(int64_t step) const { return work.best + first_state(step); }
  OPDOCK_KERNEL_INLINE T* last_row() const { return work.last_rows + index * tags(); }
  OPDOCK_KERNEL_INLINE int back(int64_t step, int tag) const { return work.back[first_state(step) + tag]; }
  OPDOCK_KERNEL_INLINE T move(int from, int to) const { return work.decoding.score(kFirstMoveRow + from, to); }
  OPDOCK_KERNEL_INLINE static bool may_turn(const T* /*scores*/, int /*to*/, double /*least*/) { return true; }
  /// Once its ending has been written.
  OPDOCK_KERNEL_INLINE bool has_path() const { return steps() > 0 && work.endings[index].is_path(); }
};

template <class T>
struct Winner {
  T score;
  int from;

  OPDOCK_KERNEL_INLINE Winner against(Winner higher) const { return higher.score > score ? higher : *this; }
};

/// What to subtract from a step. With no legal state left, it is 0, so that the states stay -inf.
template <class T>
OPDOCK_KERNEL_INLINE T shift_for(T peak) {
  return peak == -kInfinity<T> ? 0 : peak;
}

OPDOCK_KERNELS_END

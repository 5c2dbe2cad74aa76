// Follows back-pointers. Each names the next, so a team fetches some rows of them at a time into shared memory.
#pragma once

#include "cuda/loads.h"
#include "cuda/viterbi_work.h"

OPDOCK_KERNELS_BEGIN

/// How many pointers a team holds at once.
OPDOCK_INLINE int traced_at_once(int tags) { return greater(tags, 4096); }

/// Row r of the pointers, which start at `first_pointer`, leads from a tag at level r + 1 to one at level r.
/// From `tag` at level `rows`, it calls put(level, tag) for each level below. The whole team calls it.
template <class Team, class Put>
OPDOCK_KERNEL_INLINE void follow_pointers(BackPointers pointers, int64_t first_pointer, int tags, int64_t rows, int tag,
                                          uint16_t* shared, const Put& put) {
  const int most_rows = lesser(traced_at_once(tags) / tags, Team::size());
  for (int64_t end = rows; end > 0; end -= most_rows) {
    const int64_t first = greater<int64_t>(end - most_rows, 0);
    const int count = static_cast<int>(end - first);
    Team::sync();
    for (int batch = Team::rank(); batch < count * tags; batch += kLoadsAtOnce * Team::size()) {
      int loaded[kLoadsAtOnce];
      OPDOCK_UNROLL
      for (int load = 0; load < kLoadsAtOnce; ++load)
        loaded[load] = pointers[first_pointer + first * tags + lesser(batch + load * Team::size(), count * tags - 1)];
      OPDOCK_UNROLL
      for (int load = 0; load < kLoadsAtOnce; ++load) {
        const int at = batch + load * Team::size();
        if (at < count * tags) shared[at] = static_cast<uint16_t>(loaded[load]);
      }
    }
    Team::sync();
    int own = 0;
    for (int row = count - 1; row >= 0; --row) {
      tag = shared[row * tags + tag];
      if (row == Team::rank()) own = tag;
    }
    if (Team::rank() < count) put(first + Team::rank(), own);
  }
}

/// Writes the best path at these steps, from its tag at the step after them.
template <class Team, class T>
OPDOCK_KERNEL_INLINE void trace_back(const DeviceLattice<T>& lattice, RowSpan steps, int tag, uint16_t* shared) {
  const auto put = [&](int64_t level, int own) { lattice.work.decoding.paths[lattice.row(steps.begin + level)] = own; };
  follow_pointers<Team>(lattice.work.back, lattice.first_state(steps.begin + 1), lattice.tags(),
                        steps.end - steps.begin, tag, shared, put);
}

OPDOCK_KERNELS_END

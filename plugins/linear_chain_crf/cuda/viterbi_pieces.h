// A long sequence is decoded in pieces, side by side, with the very path of the uncut sweep.
//
//   sweep   Each step subtracts its maximum, so the scores soon forget where they began. A piece starts early, from
//           zeros, and notes what arrives at its first step, and what it passes on.
//   mend    Where what a piece began with differs, in any bit, from what the one before passed on, it is swept again
//           from that. A chain that never forgets is thus swept in order, as if uncut.
//   trace   Each piece knows where the best path to each of its exits entered it. Following those gives every piece
//           its last tag, from which all trace back at once.
#pragma once

#include "cuda/register_viterbi.h"
#include "cuda/trace_back.h"

OPDOCK_KERNELS_BEGIN

/// Each array has a row, or an element, for each slot. A sequence's pieces have neighbouring slots.
template <class T>
struct Pieces {
  static constexpr int64_t kSteps = 128;
  /// Random scores are forgotten within 32 steps, and a heavy diagonal's within 95.
  static constexpr int64_t kLead = 128;

  int64_t shortest;  ///< That is cut.
  int64_t slots;     ///< 0 if nothing is.
  T* entries;
  T* exits;
  BackPointers origins;
  double* subtracted;
  int* exit_tags;  ///< The best path's, at the step after the piece or at the sequence's last.

  Pieces(const Layout& layout, Arena& arena) {
    // Cutting doubles the work, so it pays only for a sequence that the rest of a full GPU would wait for.
    constexpr int64_t kFullGpu = 512;
    shortest = greater(2 * (kSteps + kLead), layout.rows / kFullGpu);
    const bool any = layout.tags <= kMostTagsInRegisters<T> && layout.width >= shortest;
    slots = any ? layout.rows / kSteps + layout.sequences : 0;
    entries = arena.take<T>(slots, layout.tags);
    exits = arena.take<T>(slots, layout.tags);
    origins = BackPointers::take(arena, layout.tags, slots * layout.tags);
    subtracted = arena.take<double>(slots);
    exit_tags = arena.take<int>(slots);
  }

  /// 0 for a sequence that is not cut.
  OPDOCK_KERNEL_INLINE int64_t count_in(const DeviceLattice<T>& lattice) const {
    return slots > 0 && lattice.steps() >= shortest ? ceil_div(lattice.steps(), kSteps) : 0;
  }
  OPDOCK_KERNEL_INLINE static int64_t first_slot(const DeviceLattice<T>& lattice) {
    return lattice.sequence.first / kSteps + lattice.index;
  }
  OPDOCK_KERNEL_INLINE static RowSpan span(const DeviceLattice<T>& lattice, int64_t piece) {
    return {piece * kSteps, lesser((piece + 1) * kSteps, lattice.steps())};
  }
  /// The last sequence whose slots do not begin after this one.
  OPDOCK_KERNEL_INLINE static int64_t owner_of(const ViterbiWork<T>& work, int64_t slot) {
    int64_t low = 0;
    for (int64_t high = work.decoding.layout.sequences; high - low > 1;) {
      const int64_t middle = low + (high - low) / 2;
      (first_slot(DeviceLattice<T>(work, middle)) <= slot ? low : high) = middle;
    }
    return low;
  }

  /// Each thread brings its own tag's part.
  OPDOCK_KERNEL_INLINE void note(int64_t slot, int tags, int tag, T entry, const Stretch<T>& stretch) const {
    if (tag == 0) subtracted[slot] = stretch.subtracted;
    if (tag >= tags) return;
    entries[slot * tags + tag] = entry;
    exits[slot * tags + tag] = stretch.arriving;
    origins.set(slot * tags + tag, stretch.origin);
  }

  /// The first piece from `piece` on, which is not 0, that began with other bits than the one before passed on.
  /// With none, it is their count. The whole team calls it.
  template <class Team>
  OPDOCK_KERNEL_INLINE int64_t first_to_mend(const DeviceLattice<T>& lattice, int64_t piece) const {
    const int tags = lattice.tags();
    const int64_t end = count_in(lattice) * tags;
    const T* const begun = entries + first_slot(lattice) * tags;
    const T* const passed = exits + first_slot(lattice) * tags;
    for (int64_t first = piece * tags; first < end; first += kLoadsAtOnce * Team::size()) {
      double lowest = kInfinity<double>;
      OPDOCK_UNROLL
      for (int load = kLoadsAtOnce - 1; load >= 0; --load) {
        const int64_t at = lesser(first + load * Team::size() + Team::rank(), end - 1);
        if (same_bits<BitsOf<T>>(begun[at]) != same_bits<BitsOf<T>>(passed[at - tags]))
          lowest = static_cast<double>(at);
      }
      lowest = -Team::largest(-lowest);
      if (lowest < kInfinity<double>) return static_cast<int64_t>(lowest) / tags;
    }
    return count_in(lattice);
  }
};

// A team for each slot.
template <class T, int kTags>
__global__ void __launch_bounds__(kMostColumnThreads, 1) sweep_pieces(ViterbiWork<T> work, Pieces<T> pieces) {
  using Viterbi = RegisterViterbi<T, kTags>;
  using Team = TeamFor<kTags>;
  const int64_t slot = Team::index();
  const DeviceLattice<T> lattice(work, pieces.owner_of(work, slot));
  const int64_t piece = slot - pieces.first_slot(lattice);
  if (piece >= pieces.count_in(lattice)) return;
  const Viterbi viterbi(lattice, shared_memory<typename Viterbi::Rows>()[Team::index_in_block()]);
  const RowSpan own = pieces.span(lattice, piece);
  const RowSpan lead{greater<int64_t>(own.begin - Pieces<T>::kLead, 0), own.begin};
  Stretch<T> stretch{viterbi.entry_at(lead.begin), 0, 0};
  T entry = 0;
  OPDOCK_UNROLL_BY(1)  // One copy of the sweep serves the lead and the piece.
  for (int keeps = 0; keeps < 2; ++keeps) {
    entry = stretch.arriving;
    stretch = viterbi.sweep(keeps == 1 ? own : lead, entry, keeps == 1);
  }
  pieces.note(slot, lattice.tags(), Team::rank(), entry, stretch);
}

/// Ends a sequence's forward pass: it mends the pieces, or sweeps all steps if there are none. Returns the sum of what
/// was subtracted. The whole team calls it.
template <int kTags, class T>
OPDOCK_KERNEL_INLINE double complete_sweep(const DeviceLattice<T>& lattice, const Pieces<T>& pieces,
                                           typename RegisterViterbi<T, kTags>::Rows& shared) {
  using Team = TeamFor<kTags>;
  const RegisterViterbi<T, kTags> viterbi(lattice, shared);
  const int tags = lattice.tags();
  const int64_t count = pieces.count_in(lattice);
  const int64_t first_slot = pieces.first_slot(lattice);
  for (int64_t piece = 0;;) {
    T entry = viterbi.entry_at(0);
    if (count > 0) {
      piece = pieces.template first_to_mend<Team>(lattice, piece + 1);
      if (piece == count) return team_total<Team>(pieces.subtracted + first_slot, count);
      if (Team::rank() < tags) entry = pieces.exits[(first_slot + piece - 1) * tags + Team::rank()];
    }
    const Stretch<T> stretch =
        viterbi.sweep(count > 0 ? pieces.span(lattice, piece) : RowSpan{0, lattice.steps()}, entry, /*keeps=*/true);
    if (count == 0) return stretch.subtracted;
    pieces.note(first_slot + piece, tags, Team::rank(), entry, stretch);
    Team::sync();
  }
}

/// From the best path's last tag, gives each piece the tag at its exit. The whole team calls it.
template <class Team, class T>
OPDOCK_KERNEL_INLINE void find_exit_tags(const DeviceLattice<T>& lattice, const Pieces<T>& pieces, int last_tag,
                                         uint16_t* shared) {
  const int64_t first_slot = pieces.first_slot(lattice);
  const int64_t last_piece = pieces.count_in(lattice) - 1;
  int* const exit_tags = pieces.exit_tags + first_slot;
  if (Team::rank() == 0) exit_tags[last_piece] = last_tag;
  follow_pointers<Team>(pieces.origins, (first_slot + 1) * lattice.tags(), lattice.tags(), last_piece, last_tag, shared,
                        [&](int64_t piece, int tag) { exit_tags[piece] = tag; });
}

// A block for each slot, with a thread for each step.
template <class T>
__global__ void __launch_bounds__(Pieces<T>::kSteps) trace_pieces(ViterbiWork<T> work, Pieces<T> pieces) {
  const int64_t slot = Block::index();
  const DeviceLattice<T> lattice(work, pieces.owner_of(work, slot));
  const int64_t piece = slot - pieces.first_slot(lattice);
  if (piece >= pieces.count_in(lattice) || !lattice.has_path()) return;
  const RowSpan own = pieces.span(lattice, piece);
  trace_back<Block>(lattice, {own.begin, lesser(own.end, lattice.steps() - 1)}, pieces.exit_tags[slot],
                    shared_memory<uint16_t>());
}

OPDOCK_KERNELS_END

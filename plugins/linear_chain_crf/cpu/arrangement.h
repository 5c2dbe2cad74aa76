// Which kernel takes which sequences. The first row that fits decides, and arrangement_for() is this table.
//
//   The next sequences                                          Arrangement   Why
//   ----------------------------------------------------------  -----------   -------------------------------------
//   have more than kMostTagsInLanes tags                        rows          The moves no longer stay in L1.
//   fill under 3/4 of the lanes, and the first is long enough   pieces        Its overlaps cost less than the idle
//     for pieces that cost fewer cycles than its rows                         lanes, and threads can share it.
//   cost fewer cycles in lanes than in rows                     lanes         No lane is wasted on padding the tags,
//                                                                             and nothing is summed across lanes.
//   are any others                                              rows          Too many lanes would be idle.
//
// Rows also take what needs too much scratch in lanes, what fails in pieces, and all of crf_nbest.
#pragma once

#include "cpu/cut.h"

OPDOCK_KERNELS_BEGIN

/// What a vector's lanes hold.
enum class Arrangement {
  lanes,   ///< A sequence each.
  pieces,  ///< A piece of one long sequence each.
  rows,    ///< A tag each, of one row of Emission.
};

/// AVX-512's wider rows of alphas leave less of L1 to the moves.
inline constexpr int kMostTagsInLanes = kIsa == OPDOCK_ISA_AVX512 ? 64 : 96;

/// In rows of up to this many vectors, a step's latency costs more than its arithmetic. So they stay in registers, and
/// sequences go one at a time.
inline constexpr int kMostNarrowVectors = 2;
/// The same, for a sequence that has no other to share a tile with.
inline constexpr int kMostVectorsAlone = 5;
inline bool is_narrow(int vectors, size_t sequences) {
  return vectors <= (sequences == 1 ? kMostVectorsAlone : kMostNarrowVectors);
}

inline constexpr int kMostGroupSize = 16;
/// A tile of rows has this many, by one panel; see tiles.h.
inline constexpr int kTileRows = 6;
/// A group's tiles share each panel that is fetched. Once panels come from beyond L2, that outweighs keeping a group's
/// rows there.
inline int sequences_in_rows(int tags) { return tags > 256 ? kMostGroupSize : kTileRows; }

/// Rough cycles for one step, fitted to measurements.
struct StepCycles {
  int64_t lanes;  ///< Of all the lanes.
  int64_t rows;   ///< Of one sequence.
  CutSizes cut;

  template <class T>
  static StepCycles of_forward_backward(int tags) {
    const int64_t vectors = ceil_div(tags, kLanes<T>);
    return {2 * tags * tags + 20 * tags + 40, 2 * tags * vectors + 20 * vectors + 70, kForwardBackwardCuts<T>[0]};
  }
  template <class T>
  static StepCycles of_valued_sweeps(int tags) {
    StepCycles cycles = of_forward_backward<T>(tags);
    cycles.cut = kValuedCuts<T>[0];
    return cycles;
  }
  template <class T>
  static StepCycles of_viterbi(int tags) {
    const int64_t vectors = ceil_div(tags, kLanes<T>);
    return {tags * tags + 11 * tags + 20, tags * vectors + 15 * vectors + 50, kViterbiCuts[0]};
  }
};

/// For as many sequences as there are lanes, or fewer. `steps` is the sum of their lengths.
template <class T>
Arrangement arrangement_for(int tags, StepCycles cycles, int64_t longest, int64_t steps) {
  if (tags > kMostTagsInLanes) return Arrangement::rows;
  if (4 * steps < 3 * longest * kLanes<T>) {
    const Cut<T> cut(longest, cycles.cut);
    if (cut.pieces > 0 && cut.steps_in_lanes() * cycles.lanes < longest * cycles.rows) return Arrangement::pieces;
  }
  return longest * cycles.lanes < steps * cycles.rows ? Arrangement::lanes : Arrangement::rows;
}

OPDOCK_KERNELS_END

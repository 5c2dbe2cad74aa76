// How one long sequence is cut into overlapping pieces, which take a lane each.
//
// A piece is swept as a sequence of its own, so it starts and ends wrongly. But a chain forgets where it began, so by
// the end of its overlap a piece agrees with its neighbour. That is tested at every joint; see joints.h.
#pragma once

#include <opdock/sdk/cpu/vector.h>

#include <algorithm>
#include <array>

OPDOCK_KERNELS_BEGIN

/// Pieces begin at multiples of this, and Viterbi adds up its score in blocks of this many steps.
inline constexpr int64_t kBlockSteps = 16;

struct CutSizes {
  int64_t overlap;
  int64_t most_own;  ///< Such that, with 8 tags, the scratch of all the lanes stays in L2.
};
/// The second is tried if the joints of the first differ.
using CutPlan = std::array<CutSizes, 2>;

/// The first overlap is enough if a step forgets two fifths.
template <class T>
inline constexpr CutPlan kForwardBackwardCuts = {{{sizeof(T) == sizeof(float) ? 32 : 80, 512}, {256, 512}}};
/// A mean value is forgotten a little later than its weights are.
template <class T>
inline constexpr CutPlan kValuedCuts = {{{sizeof(T) == sizeof(float) ? 48 : 96, 512}, {256, 512}}};
/// Equal bits take longer to come than equal values. On random scores, some joints need more than 32 steps.
inline constexpr CutPlan kViterbiCuts = {{{64, 1024}, {256, 1024}}};

/// Piece k begins at step k * own. Its own steps lie between two overlaps; the sequence's ends are their piece's too.
/// Only the last piece may be shorter. A group is as many pieces as there are lanes.
template <class T>
struct Cut {
  static constexpr int64_t kMostTasks = 16;

  int64_t steps;
  int64_t overlap;
  int64_t own = 0;
  int64_t pieces = 0;  ///< None, if the sequence is too short to fill the lanes.

  Cut(int64_t sequence_steps, CutSizes sizes) : steps(sequence_steps), overlap(sizes.overlap) {
    if (steps < 2 * kLanes<T> * overlap) return;
    const int64_t between = steps - 2 * overlap;
    own = round_up(ceil_div(between, ceil_div(between, kLanes<T> * sizes.most_own) * kLanes<T>), kBlockSteps);
    pieces = ceil_div(between, own);
  }

  int64_t groups() const { return ceil_div(pieces, kLanes<T>); }
  int pieces_in(int64_t group) const {
    return static_cast<int>(lesser<int64_t>(kLanes<T>, pieces - group * kLanes<T>));
  }
  int64_t steps_in_lanes() const { return groups() * (own + 2 * overlap); }

  int64_t begin_of(int64_t group, int lane) const { return (group * kLanes<T> + lane) * own; }
  int64_t length_of(int64_t group, int lane) const { return lesser(own + 2 * overlap, steps - begin_of(group, lane)); }
  /// Within a piece. Its own steps begin at `overlap`, unless it is the first.
  int64_t own_end(int64_t group) const { return lesser(overlap + own, length_of(group, 0) - 1); }
  /// Where the steps of a group's pieces begin in the sequence. Past the last group, that is its end.
  int64_t first_step_of(int64_t group) const {
    return group == 0 ? 0 : group == groups() ? steps : begin_of(group, 0) + overlap;
  }

  /// A task has a few groups, so that one which fails spares the rest.
  int64_t tasks() const { return groups() < 4 ? 1 : 2 * std::clamp<int64_t>(groups() / 12, 1, kMostTasks / 2); }
  int64_t first_group_of(int64_t task) const { return groups() * task / tasks(); }
};

OPDOCK_KERNELS_END

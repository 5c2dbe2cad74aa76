// The two recursions of the scaled method, which run at the same time, in a team each. This is what all their forms
// share.
//
// Backward rescales by its own sums instead of forward's. It needs no floor: forward keeps every state's weight above
// the floor, so what backward loses to underflow cannot matter.
#pragma once

#include "cuda/work.h"

OPDOCK_KERNELS_BEGIN

/// A few sequences with this many steps or more are cut; see chunks.h. Below, three more launches cost more than they
/// save.
inline constexpr int64_t kShortestInChunks = 1024;

/// One sequence, over one set of its paths. A sequence has Work::passes of them, numbered together.
struct Problem {
  int64_t index = 0;
  int paths = kAllPaths;
  IndexedSequence sequence{};  ///< It has no steps if there is nothing to solve.

  Problem() = default;
  template <class T>
  OPDOCK_KERNEL_INLINE Problem(const Work<T>& work, int64_t number)
      : index(number / work.passes), paths(static_cast<int>(number % work.passes)) {
    if (number < work.problems() && work.takes(paths, work.index.sequences[index]))
      sequence = work.index.sequences[index];
  }
};

/// One direction through some neighbouring positions.
template <class T>
struct Sweep {
  RowSpan span{};
  bool forward = true;
  int64_t exponents = 0;
  bool raised = false;  ///< A state, or a step's sum, was below the floor. The guard must then look at each step.

  OPDOCK_KERNEL_INLINE int64_t steps() const { return span.end - span.begin; }
  OPDOCK_KERNEL_INLINE int64_t position(int64_t turn) const {
    return forward ? span.begin + turn : span.end - 1 - turn;
  }

  OPDOCK_KERNEL_INLINE T floor() const { return forward ? Guard<T>::kFloor : 0; }
  OPDOCK_KERNEL_INLINE T* kept_row(const Trellis<T>& trellis, int64_t at) const {
    return forward ? trellis.alpha(at) : trellis.beta(at);
  }

  /// Going forward. A last sum below the floor fails the guard, as a NaN.
  OPDOCK_KERNEL_INLINE double log_partition(double peaks, T last_sum) const {
    return last_sum < floor() ? kNaN<double> : log_partition_from(peaks, static_cast<double>(exponents), last_sum);
  }

  struct Arrival {
    T state;  ///< What the next product takes.
    T kept;   ///< For the kept row.
  };

  /// From a tag's rescaled product with W.
  OPDOCK_KERNEL_INLINE Arrival arrive(T arriving, T least, T exps) {
    const bool low = arriving < least;
    const T state = (low ? least : arriving) * exps;
    raised |= low;
    return {state, forward ? (low ? -state : state) : arriving};
  }
};

template <class T>
OPDOCK_KERNEL_INLINE Sweep<T> sweep_of(const Problem& problem, bool forward) {
  return {{problem.sequence.first, problem.sequence.first + problem.sequence.steps}, forward};
}

/// Each direction also adds up one of the arrays that the steps left behind: forward for its part of log Z, and
/// backward for that of the gold score. `last_sum` is that of the last state. The whole team calls it.
template <class Team, class T>
OPDOCK_KERNEL_INLINE double total_of(const Work<T>& work, const Problem& problem, const Sweep<T>& sweep, T last_sum) {
  if (!sweep.forward && !work.has_gold(problem.paths, problem.sequence)) return 0;
  const double* const terms = sweep.forward ? work.trellis(problem.paths).peaks : work.gold_steps;
  const double total = team_total<Team>(terms + sweep.span.begin, sweep.steps());
  return sweep.forward ? sweep.log_partition(total, last_sum) : total;
}

/// For one thread, with a whole sequence's total.
template <class T>
OPDOCK_KERNEL_INLINE void record(const Work<T>& work, const Problem& problem, bool forward, double total, bool raised) {
  if (forward) {
    total += work.model.peaks->removed_from(problem.sequence.steps);
    work.trellis(problem.paths).solutions[problem.index] = {total, raised, false};
  } else if (work.has_gold(problem.paths, problem.sequence)) {
    work.golds[problem.index] = total;
  }
}

/// Ends a sweep through a whole sequence. `part` is this thread's part of the last state's sum.
template <class Team, class T>
OPDOCK_KERNEL_INLINE void conclude(const Work<T>& work, const Problem& problem, const Sweep<T>& sweep, T part) {
  const double total = total_of<Team>(work, problem, sweep, Team::sum(part));
  const bool raised = Team::sum(sweep.raised ? 1 : 0) > 0;
  if (Team::rank() == 0) record(work, problem, sweep.forward, total, raised);
}

OPDOCK_KERNELS_END

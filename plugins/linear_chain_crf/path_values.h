// A value for each path, whose mean and covariances a sweep can find. README.md says which ops ask for which.
#pragma once

#include "layout.h"

OPDOCK_KERNELS_BEGIN

enum class PathValue {
  none,
  given,      ///< A sum over its steps and moves, as its score is.
  surprisal,  ///< Minus the logarithm of its probability, whose mean is the entropy.
};

/// A CRF's scores, and the values that are given beside them.
template <class T>
struct ValuedScores {
  Layout layout;
  Floats<T> emission;
  Floats<T> transition;
  // These two are laid out as the scores are. One that is null counts as zeros.
  Floats<T> step_values;
  Floats<T> move_values;

  ValuedScores(const Call& call, bool is_loss)
      : layout(call, is_loss),
        emission(call.input("Emission").floats<T>()),
        transition(call.input("Transition").floats<T>()) {}

  // `row` is a row of Transition.
  OPDOCK_KERNEL_INLINE double move_score(int row, int to) const { return transition[int64_t{row} * layout.tags + to]; }
  OPDOCK_KERNEL_INLINE double move_value(int row, int to) const {
    return move_values ? move_values[int64_t{row} * layout.tags + to] : 0;
  }
  OPDOCK_KERNEL_INLINE double step_score(int64_t row, int tag) const { return emission[row * layout.tags + tag]; }
  OPDOCK_KERNEL_INLINE double step_value(int64_t row, int tag) const {
    return step_values ? step_values[row * layout.tags + tag] : 0;
  }
};

/// One sequence's live steps. rows(step) gives each one's row of Emission.
template <class Rows>
struct LiveSteps {
  Rows rows;
  int64_t count;
};

OPDOCK_KERNELS_END

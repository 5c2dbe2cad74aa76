// Transition, as the method of log products needs it.
#pragma once

#include <cmath>

#include "doubles.h"
#include "path_values.h"

OPDOCK_KERNELS_BEGIN

struct LogProductModel {
  /// A row for each tag, padded with zeros.
  struct Moves {
    double* weights = nullptr;  ///< exp(score - its column's peak).
    double* values = nullptr;   ///< The given ones, or for the surprisal the scores. Null if there are none.
  };

  int tags;
  int stride;
  double* column_peaks;
  Moves moves;
  Moves reversed_moves;  ///< Their transposes, if they were asked for.

  LogProductModel(int tag_count, bool with_values, bool with_reversed, Arena& arena)
      : tags(tag_count), stride(static_cast<int>(round_up(tags, kDoubles))), column_peaks(arena.take<double>(stride)) {
    const auto take_if = [&](bool wanted) { return wanted ? arena.take<double>(tags, stride) : nullptr; };
    moves = {take_if(true), take_if(with_values)};
    reversed_moves = {take_if(with_reversed), take_if(with_reversed && with_values)};
  }

  /// `to` runs over the whole stride.
  template <class T>
  OPDOCK_KERNEL_INLINE void fill_column(const ValuedScores<T>& scores, PathValue kind, int to) const {
    double peak = -kInfinity<double>;
    for (int from = 0; from < tags && to < tags; ++from)
      peak = greater(peak, scores.move_score(kFirstMoveRow + from, to));
    column_peaks[to] = peak;
    for (int from = 0; from < stride; ++from) {
      const double score = from < tags && to < tags ? scores.move_score(kFirstMoveRow + from, to) : -kInfinity<double>;
      const bool forbidden = score == -kInfinity<double>;
      double value = score;
      if (kind != PathValue::surprisal) value = forbidden ? 0 : scores.move_value(kFirstMoveRow + from, to);
      const double weight = forbidden ? 0 : std::exp(score - peak);
      if (from < tags) set(moves, int64_t{from} * stride + to, weight, value);
      if (to < tags) set(reversed_moves, int64_t{to} * stride + from, weight, value);
    }
  }

 private:
  OPDOCK_KERNEL_INLINE static void set(const Moves& matrix, int64_t at, double weight, double value) {
    if (matrix.weights) matrix.weights[at] = weight;
    if (matrix.values) matrix.values[at] = value;
  }
};

OPDOCK_KERNELS_END

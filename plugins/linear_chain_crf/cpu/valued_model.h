// Transition and the values of its moves, as the sweeps that carry values need them.
#pragma once

#include <mutex>

#include "cpu/scaled_model.h"
#include "log_product_model.h"

OPDOCK_KERNELS_BEGIN

/// For the surprisal, the scaled method takes the scores, less their peaks, as the values.
template <class T>
class ValuedModel {
 public:
  /// A score this far below its peak has a weight of 0, which must not meet an infinite value.
  static constexpr T kLeastScore = -1e4;

  ScaledModel<T> scaled;
  PathValue kind;
  bool has_move_values;
  // The rest are there only with move values.
  T* start_values = nullptr;
  T* end_values = nullptr;
  Panels<T> valued_moves{};  ///< W times each move's value.
  Panels<T> reversed_valued_moves{};
  T largest_move_value = 0;  ///< By magnitude.

  ValuedModel(const ValuedScores<T>& scores, PathValue path_value, bool with_move_values, bool with_backward,
              Arena& arena)
      : scaled(scores.layout.tags, arena),
        kind(path_value),
        has_move_values(with_move_values),
        scores_(scores),
        in_logs_(scaled.tags, with_move_values, with_backward, arena) {
    if (!has_move_values) return;
    start_values = arena.take<T>(scaled.padded_tags);
    end_values = arena.take<T>(scaled.padded_tags);
    valued_moves = Panels<T>::take(scaled.tags, scaled.tags <= kMostTagsInLanes, arena);
    if (with_backward) reversed_valued_moves = Panels<T>::take(scaled.tags, scaled.tags <= kMostTagsInLanes, arena);
  }

  void fill() {
    scaled.fill(scores_.transition);
    if (!has_move_values || !scaled.peaks.usable) return;
    V largest = splat(T{0});
    for (int from = 0; from < scaled.tags; ++from) {
      for_each_value(kFirstMoveRow + from, scaled.peaks.move, start_values, [&](int at, V values) {
        const V moves = load(scaled.moves.at(from, at));
        largest = hn::Max(largest, hn::IfThenZeroElse(moves == splat(T{0}), hn::Abs(values)));
        store(moves * values, valued_moves.at(from, at));
      });
    }
    largest_move_value = max_of(largest);
    for_each_value(kStartRow, scaled.peaks.start, start_values,
                   [&](int at, V values) { store(values, start_values + at); });
    for_each_value(kEndRow, scaled.peaks.end, end_values, [&](int at, V values) { store(values, end_values + at); });
    if (reversed_valued_moves.data) transpose(valued_moves, scaled.tags, T{0}, reversed_valued_moves);
  }

  /// From any thread. It is made when a call first has a use for it.
  const LogProductModel& in_logs() {
    std::call_once(in_logs_filled_, [this] {
      for (int to = 0; to < in_logs_.stride; ++to) in_logs_.fill_column(scores_, kind, to);
    });
    return in_logs_;
  }

 private:
  using V = Vec<T>;

  // Calls visit(its first tag, vector) for a row's values, which are 0 past the last tag.
  template <class Visit>
  HWY_INLINE void for_each_value(int row, T peak, T* buffer, const Visit& visit) const {
    const bool is_surprisal = kind == PathValue::surprisal;
    for_each_in_row(is_surprisal ? scores_.transition : scores_.move_values, row, scaled.tags, buffer,
                    [&](int at, V values) OPDOCK_INLINE_LAMBDA {
                      if (is_surprisal) values = hn::Max(values - splat(peak), splat(kLeastScore));
                      visit(at, hn::IfThenElseZero(hn::FirstN(kTag<T>, lesser(scaled.tags - at, kLanes<T>)), values));
                    });
  }

  const ValuedScores<T>& scores_;
  LogProductModel in_logs_;
  std::once_flag in_logs_filled_;
};

OPDOCK_KERNELS_END

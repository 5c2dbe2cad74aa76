// Transition, as the scaled and the extended-range methods need it.
#pragma once

#include <opdock/sdk/cuda/team.h>

#include "cuda/extended.h"
#include "cuda/largest_or_nan.h"
#include "request.h"
#include "scaling.h"

OPDOCK_KERNELS_BEGIN

/// W's rows are padded with zeros to a multiple of this, for wide loads.
inline constexpr int kQuad = 4;

template <class T>
struct Model {
  int tags;
  int stride;
  Peaks<T>* peaks;
  T* column_peaks;  ///< NaN for a column that holds one.
  T* tag_weights;   ///< Rows as in Transition: the start's, the end's, and then each tag's ColumnScale.
  T* moves;
  T* reversed_moves;
  Extended<T>* extended;  ///< Laid out as Transition is.
  bool* fits_extended;    ///< Whether its scores are within that method's limit.
  T* weight_unit;  ///< The largest upstream gradient. Counts are summed in this unit, so that they cannot overflow.

  Model(int tag_count, Arena& arena)
      : tags(tag_count),
        stride(static_cast<int>(round_up(tags, kQuad))),
        peaks(arena.take<Peaks<T>>(1)),
        column_peaks(arena.take<T>(tags)),
        tag_weights(arena.take<T>(kFirstMoveRow + 1, tags)),
        moves(arena.take<T>(tags, stride)),
        reversed_moves(arena.take<T>(tags, stride)),
        extended(arena.take<Extended<T>>(kFirstMoveRow + tags, tags)),
        fits_extended(arena.take<bool>(1)),
        weight_unit(arena.take<T>(1)) {}

  /// Of W, or going backward of its transpose. It is 0 beyond the tags.
  template <int kTags>
  OPDOCK_KERNEL_INLINE void load_column(bool forward, int tag, T (&column)[kTags]) const {
    const T* const matrix = forward ? moves : reversed_moves;
    OPDOCK_UNROLL
    for (int from = 0; from < kTags; ++from) column[from] = from < tags && tag < tags ? matrix[from * stride + tag] : 0;
  }

  // The whole grid calls each of the next two, and the first must have ended everywhere before the second begins.

  /// A warp for each column.
  OPDOCK_KERNEL_INLINE void find_column_peaks(const Request<T>& request) const {
    for (int64_t column = Warp::index(); column < tags; column += threads_in_grid() / kWarpSize) {
      const T peak =
          team_peak<Warp, T>(tags, [&](int64_t from) { return request.transition[request.move_index(from, column)]; });
      if (Warp::rank() == 0) column_peaks[column] = peak;
    }
  }

  OPDOCK_KERNEL_INLINE void exponentiate(const Request<T>& request) const {
    const T move_peak = team_peak<Block, T>(tags, [&](int64_t tag) { return column_peaks[tag]; });
    if (blockIdx.x == 0) write_peaks(request, move_peak);
    for (int64_t at = thread_in_grid(); at < int64_t{tags} * stride; at += threads_in_grid()) {
      const int from = static_cast<int>(at) / stride;
      const int to = static_cast<int>(at) % stride;
      if (to >= tags) {
        moves[at] = reversed_moves[at] = 0;
        continue;
      }
      const T score = request.transition[request.move_index(from, to)];
      extended[request.move_index(from, to)] = Extended<T>::exp_of(score);
      // Without usable peaks every sequence is redone, and its zeros in the counts must meet no NaN here.
      const ColumnScale<T> scale(column_peaks[to], is_usable_peak(move_peak) ? move_peak : kNaN<T>);
      const bool is_open = scale.exponent != -kInfinity<T>;
      const T move = is_open ? std::exp(score - column_peaks[to] + scale.remainder) : 1;
      if (from == 0)
        tag_weights[kFirstMoveRow * tags + to] =
            is_open ? Rescaling<T>::power_of_two(static_cast<int>(scale.exponent)) : 0;
      moves[at] = reversed_moves[to * stride + from] = move;
    }
  }

 private:
  OPDOCK_KERNEL_INLINE void write_peaks(const Request<T>& request, T move_peak) const {
    const auto row_peak = [&](int64_t row) {
      return team_peak<Block, T>(tags, [&](int64_t tag) { return request.transition[row * tags + tag]; });
    };
    const T start = row_peak(kStartRow);
    const T end = row_peak(kEndRow);
    for (int at = Block::rank(); at < kFirstMoveRow * tags; at += Block::size()) {
      tag_weights[at] = std::exp(request.transition[at] - (at < tags ? start : end));
      extended[at] = Extended<T>::exp_of(request.transition[at]);
    }
    const int64_t weights = request.reduction == Reduction::none ? request.layout.sequences : 1;
    const T unit = team_peak<Block, T>(weights, [&](int64_t sequence) {
      const T weight = std::fabs(request.weight_of(sequence, 1));
      return weight < kInfinity<T> ? weight : 0;
    });
    if (Block::rank() != 0) return;
    *peaks = {start, end, move_peak, is_usable_peak(start) && is_usable_peak(end) && is_usable_peak(move_peak)};
    constexpr T kMost = ExtendedRange<T>::kMostScore;
    *fits_extended = start <= kMost && end <= kMost && move_peak <= kMost;
    *weight_unit = unit > 0 ? unit : 1;
  }
};

OPDOCK_KERNELS_END

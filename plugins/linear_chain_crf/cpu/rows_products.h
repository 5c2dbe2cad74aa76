// The two products of a pass that has tags in its lanes. Both are register-blocked matrix products.
#pragma once

#include "cpu/chain.h"
#include "cpu/scaled_model.h"

OPDOCK_KERNELS_BEGIN

inline constexpr int kTileRows = kTileSums / 2;  // by one panel

/// finish(row, vector, the sum over k of left(row, k) * that vector of right's row k), from `right`'s first column on.
template <class T, int kRows, int kVectors, class Left, class Finish>
HWY_INLINE void multiply_tile(const Left& left, const Panels<T> right, int64_t depth, const Finish& finish) {
  constexpr int kSums = kRows * kVectors;
  // Few sums would wait for each other's latency, so alternate terms go to sums of their own.
  constexpr int kStrands = kSums <= 2 ? 4 : kSums <= 4 ? 2 : 1;
  Vec<T> sums[kStrands * kSums];
  HWY_UNROLL(12)
  for (int at = 0; at < kStrands * kSums; ++at) sums[at] = splat(T{0});

  const auto add_term = [&](int64_t k, int strand) __attribute__((always_inline)) {
    HWY_UNROLL(12)
    for (int at = 0; at < kSums; ++at) {
      Vec<T>& sum = sums[strand * kSums + at];
      sum = hn::MulAdd(splat(left(at / kVectors, k)), load(right.at(k, at % kVectors * kLanes<T>)), sum);
    }
  };
  int64_t k = 0;
  for (; k + kStrands <= depth; k += kStrands) {
    HWY_UNROLL(4)
    for (int strand = 0; strand < kStrands; ++strand) add_term(k + strand, strand);
  }
  HWY_UNROLL(3)
  for (int strand = 0; strand < kStrands - 1; ++strand) {
    if (k + strand < depth) add_term(k + strand, strand);
  }

  HWY_UNROLL(12)
  for (int at = 0; at < kSums; ++at) {
    if constexpr (kStrands == 4)
      sums[at] = (sums[at] + sums[at + 2 * kSums]) + (sums[at + kSums] + sums[at + 3 * kSums]);
    if constexpr (kStrands == 2) sums[at] += sums[at + kSums];
    finish(at / kVectors, at % kVectors, sums[at]);
  }
}

template <class T>
HWY_INLINE Panels<T> from_column(const Panels<T>& matrix, int column) {
  return {matrix.at(0, column), matrix.row_stride, matrix.panel_stride};
}

template <class T, int kRows, int kVectors>
HWY_INLINE void multiply_rows_tile(const T* const* rows, const Panels<T>& matrix, int tags, int column,
                                   T* const* products) {
  const T* held[kRows];
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) held[row] = rows[row];
  multiply_tile<T, kRows, kVectors>(
      [&](int row, int64_t k) { return held[row][k]; }, from_column(matrix, column), tags,
      [&](int row, int vector, Vec<T> sum) { store(sum, products[row] + column + vector * kLanes<T>); });
}

/// products[i] = rows[i] times the matrix, for `count` rows.
template <class T>
HWY_NOINLINE void multiply_rows(const T* const* rows, int count, const Panels<T>& matrix, int tags,
                                T* const* products) {
  constexpr int kWidth = Panels<T>::kWidth;
  constexpr int kWideVectors = 6;
  int column = 0;
  for (; count <= 2 && column + (kWideVectors - 1) * kLanes<T> < tags; column += kWideVectors * kLanes<T>) {
    with_size<2>(count,
                 [&](auto size) { multiply_rows_tile<T, size(), kWideVectors>(rows, matrix, tags, column, products); });
  }
  const int height = count <= kTileRows ? count : static_cast<int>(ceil_div(count, ceil_div(count, kTileRows)));
  for (; column < tags; column += kWidth) {
    for (int first = 0; first < count; first += height) {
      with_size<kTileRows>(lesser(height, count - first), [&](auto size) {
        column + kLanes<T> < tags
            ? multiply_rows_tile<T, size(), 2>(rows + first, matrix, tags, column, products + first)
            : multiply_rows_tile<T, size(), 1>(rows + first, matrix, tags, column, products + first);
      });
    }
  }
}

/// Adds W * before' after to the counts. Both have `terms` rows. It may read kTileRows elements past a row of `before`.
template <class T>
HWY_NOINLINE void count_moves(const ScaledModel<T>& model, const T* before, T* after, int64_t stride, int64_t terms,
                              MoveCounts counts) {
  const int64_t most_terms = most_terms_in_float(model.tags);
  for (int64_t first = 0; first < terms; first += most_terms) {
    const int64_t depth = lesser(most_terms, terms - first);
    for (int from = 0; from < model.tags; from += kTileRows) {
      const T* const sources = before + first * stride + from;
      const auto left = [=](int row, int64_t k) { return sources[k * stride + row]; };
      for (int to = 0; to < model.tags; to += Panels<T>::kWidth) {
        const auto right = Panels<T>::row_major(after + first * stride + to, stride);
        const auto finish = [&](int row, int vector, Vec<T> sum) __attribute__((always_inline)) {
          if (from + row >= model.tags) return;
          const int column = to + vector * kLanes<T>;
          add_lanes_to<T>(sum * load(model.moves.at(from + row, column)),
                          counts.sums + int64_t{from + row} * model.padded_tags + column, counts.unit);
        };
        to + kLanes<T> < model.tags ? multiply_tile<T, kTileRows, 2>(left, right, depth, finish)
                                    : multiply_tile<T, kTileRows, 1>(left, right, depth, finish);
      }
    }
  }
}

OPDOCK_KERNELS_END

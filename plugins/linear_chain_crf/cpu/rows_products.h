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
  HWY_UNROLL(24)
  for (int at = 0; at < kStrands * kSums; ++at) sums[at] = splat(T{0});

  const auto add_term = [&](int64_t k, int strand) __attribute__((always_inline)) {
    HWY_UNROLL(24)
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

  HWY_UNROLL(24)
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

/// products[i] = rows[i] times the matrix, for `count` rows. Odd steps take the panels from last to first, so a matrix
/// that outgrows the cache starts with the part that is still there.
template <class T>
HWY_NOINLINE void multiply_rows(const T* const* rows, int count, const Panels<T>& matrix, int tags, int64_t step,
                                T* const* products) {
  constexpr int kWidth = Panels<T>::kWidth;
  constexpr int kWideVectors = 6;
  int column = 0;
  for (; count <= 2 && column + (kWideVectors - 1) * kLanes<T> < tags; column += kWideVectors * kLanes<T>) {
    with_size<2>(count,
                 [&](auto size) { multiply_rows_tile<T, size(), kWideVectors>(rows, matrix, tags, column, products); });
  }
  const int height = count <= kTileRows ? count : static_cast<int>(ceil_div(count, ceil_div(count, kTileRows)));
  const int vectors = static_cast<int>(ceil_div(greater(tags - column, 0), kLanes<T>));
  // A last, lone vector has too few sums to hide their latency. Where registers allow, it joins the panel before.
  constexpr int kMostVectors = kIsa == OPDOCK_ISA_AVX512 ? 3 : 2;
  const int panels = kMostVectors == 3 && vectors > 1 ? vectors / 2 : (vectors + 1) / 2;
  const int onward = step % 2 == 0 ? kWidth : -kWidth;
  if (onward < 0) column += (panels - 1) * kWidth;
  for (int panel = 0; panel < panels; ++panel, column += onward) {
    const int remaining = static_cast<int>(ceil_div(tags - column, kLanes<T>));
    for (int first = 0; first < count; first += height) {
      with_size<kTileRows>(lesser(height, count - first), [&](auto size) {
        with_size<kMostVectors>(remaining <= kMostVectors ? remaining : 2, [&](auto width) {
          multiply_rows_tile<T, size(), width()>(rows + first, matrix, tags, column, products + first);
        });
      });
    }
  }
}

/// Adds W * before' after, over `terms` rows of each, to the counts of the moves into tags `first_to` to `end_to`.
template <class T>
HWY_NOINLINE void count_block(const ScaledModel<T>& model, const T* before, T* after, int64_t stride, int64_t terms,
                              int first_to, int end_to, MoveCounts counts) {
  // Both operands come from L2, so a tile is as high as the registers allow. The last one is cut to thirds of that.
  constexpr int kThird = kIsa == OPDOCK_ISA_AVX512 ? 4 : 2;
  for (int from = 0; from < model.tags; from += 3 * kThird) {
    const auto left = [=](int row, int64_t k) { return before[k * stride + from + row]; };
    for (int to = first_to; to < end_to; to += Panels<T>::kWidth) {
      const auto right = Panels<T>::row_major(after + to, stride);
      const auto finish = [&](int row, int vector, Vec<T> sum) __attribute__((always_inline)) {
        if (from + row >= model.tags) return;
        const int column = to + vector * kLanes<T>;
        add_lanes_to<T>(sum * load(model.moves.at(from + row, column)),
                        counts.sums + int64_t{from + row} * model.padded_tags + column, counts.unit);
      };
      with_size<3>(static_cast<int>(ceil_div(model.tags - from, kThird)), [&](auto thirds) {
        to + kLanes<T> < end_to ? multiply_tile<T, thirds() * kThird, 2>(left, right, terms, finish)
                                : multiply_tile<T, thirds() * kThird, 1>(left, right, terms, finish);
      });
    }
  }
}

/// Adds W * before' after to the counts. Both have `terms` rows. It may read kTileRows elements past a row of `before`.
template <class T>
void count_moves(const ScaledModel<T>& model, const T* before, T* after, int64_t stride, int64_t terms,
                 MoveCounts counts) {
  constexpr int kBlockColumns = 512 / sizeof(T);  // A block of `after` then takes at most 128 KiB.
  const int64_t most_terms = most_terms_in_float(model.tags);
  for (int to = 0; to < model.tags; to += kBlockColumns) {
    for (int64_t first = 0; first < terms; first += most_terms) {
      count_block(model, before + first * stride, after + first * stride, stride, lesser(most_terms, terms - first), to,
                  lesser(to + kBlockColumns, model.tags), counts);
    }
  }
}

OPDOCK_KERNELS_END

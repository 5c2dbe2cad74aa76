// Rows times a matrix, with tags in the lanes, as a register-blocked matrix product.
#pragma once

#include "cpu/arrangement.h"
#include "cpu/tiles.h"

OPDOCK_KERNELS_BEGIN

/// Rows that are a multiple of 512 bytes apart would crowd into a few sets of the cache.
template <class T>
int64_t row_stride_for(int tags) {
  const int64_t padded = round_up(tags, kLanes<T>);
  return padded * sizeof(T) % 512 == 0 ? padded + 64 / sizeof(T) : padded;
}

/// finish(row, vector, the sum over k of left(row, k) * that vector of right's row k), from `right`'s first column on.
template <class Semiring, int kRows, int kVectors, class T, class Left, class Finish>
HWY_INLINE void multiply_tile(const Left& left, const Panels<T> right, int64_t depth, const Finish& finish) {
  constexpr int kSums = kRows * kVectors;
  // Few sums would wait for each other's latency, so alternate terms go to sums of their own.
  constexpr int kStrands = kSums <= 2 ? 4 : kSums <= 4 ? 2 : 1;
  Vec<T> sums[kStrands * kSums];
  HWY_UNROLL(24)
  for (int at = 0; at < kStrands * kSums; ++at) sums[at] = Semiring::zero();

  const auto add_term = [&](int64_t k, int strand) OPDOCK_INLINE_LAMBDA {
    HWY_UNROLL(24)
    for (int at = 0; at < kSums; ++at) {
      Vec<T>& sum = sums[strand * kSums + at];
      sum = Semiring::times_plus(left(at / kVectors, k), load(right.at(k, at % kVectors * kLanes<T>)), sum);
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
    if constexpr (kStrands == 4) {
      sums[at] = Semiring::plus(sums[at], sums[at + 2 * kSums]);
      sums[at + kSums] = Semiring::plus(sums[at + kSums], sums[at + 3 * kSums]);
    }
    if constexpr (kStrands > 1) sums[at] = Semiring::plus(sums[at], sums[at + kSums]);
    finish(at / kVectors, at % kVectors, sums[at]);
  }
}

template <class Semiring, int kRows, int kVectors, class T>
HWY_INLINE void multiply_rows_tile(const T* const* rows, const Panels<T>& matrix, int tags, int column,
                                   T* const* products) {
  const T* held[kRows];
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) held[row] = rows[row];
  multiply_tile<Semiring, kRows, kVectors>(
      [&](int row, int64_t k) { return splat(held[row][k]); }, matrix.from_column(column), tags,
      [&](int row, int vector, Vec<T> sum) { store(sum, products[row] + column + vector * kLanes<T>); });
}

/// products[i] = rows[i] times the matrix, for `count` rows. Odd steps take the panels from last to first, so a matrix
/// that outgrows the cache starts with the part that is still there.
template <class Semiring, class T>
HWY_NOINLINE void multiply_rows(const T* const* rows, int count, const Panels<T>& matrix, int tags, int64_t step,
                                T* const* products) {
  constexpr int kWidth = Panels<T>::kWidth;
  constexpr int kWideVectors = 6;
  int column = 0;
  for (; count <= 2 && column + (kWideVectors - 1) * kLanes<T> < tags; column += kWideVectors * kLanes<T>) {
    with_size<2>(count, [&](auto size) {
      multiply_rows_tile<Semiring, size(), kWideVectors>(rows, matrix, tags, column, products);
    });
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
          multiply_rows_tile<Semiring, size(), width()>(rows + first, matrix, tags, column, products + first);
        });
      });
    }
  }
}

OPDOCK_KERNELS_END

// The two products of a pass that has a sequence in each lane. A row is one vector for each tag.
#pragma once

#include <utility>

#include "cpu/chain.h"
#include "cpu/scaled_model.h"

OPDOCK_KERNELS_BEGIN

template <class T, int kColumns>
HWY_INLINE void multiply_lanes_tile(const T* row, int tags, const T* matrix, int64_t stride, T* product) {
  Vec<T> sums[kColumns];
  HWY_UNROLL(12)
  for (int column = 0; column < kColumns; ++column) sums[column] = load(row) * splat(matrix[column]);
  for (int from = 1; from < tags; ++from) {
    const Vec<T> source = load(row + from * kLanes<T>);
    matrix += stride;
    HWY_UNROLL(12)
    for (int column = 0; column < kColumns; ++column)
      sums[column] = hn::MulAdd(source, splat(matrix[column]), sums[column]);
  }
  HWY_UNROLL(12)
  for (int column = 0; column < kColumns; ++column) store(sums[column], product + column * kLanes<T>);
}

/// Multiplies a row by a row-major matrix, in tiles of nearly equal width.
template <class T>
class LanesProduct {
 public:
  explicit LanesProduct(int tags) : tags_(tags), width_(static_cast<int>(ceil_div(tags, ceil_div(tags, kTileSums)))) {}

  HWY_NOINLINE void operator()(const T* row, const Panels<T>& matrix, T* product) const {
    for (int first = 0; first < tags_; first += width_) {
      with_size<kTileSums>(lesser(width_, tags_ - first), [&](auto columns) {
        multiply_lanes_tile<T, columns()>(row, tags_, matrix.data + first, matrix.row_stride,
                                          product + first * kLanes<T>);
      });
    }
  }

 private:
  int tags_;
  int width_;
};

/// Sums u[t-1]' r[t] lane by lane, over many groups, and adds the lanes together only when the sums move to double.
template <class T>
class LanesCounter {
 public:
  static int64_t elements(int tags) { return tags <= kMostTagsInLanes ? int64_t{tags} * tags * kLanes<T> : 0; }

  LanesCounter(const ScaledModel<T>& model, MoveCounts counts, T* memory)
      : model_(model), counts_(counts), sums_(memory) {}

  bool is_wanted() const { return counts_.sums != nullptr; }
  T share_of(T weight) const { return static_cast<T>(weight / counts_.unit); }

  /// `before` and `after` hold `steps` rows each.
  void add(const T* before, const T* after, int64_t steps) {
    const int64_t row = int64_t{model_.tags} * kLanes<T>;
    const int64_t most_terms = most_terms_in_float(model_.tags);
    const int64_t block = lesser(greater<int64_t>(kBlockBytes / (2 * row * sizeof(T)), kShortestBlock), most_terms / 2);
    const int64_t even_block = ceil_div(steps, greater<int64_t>(ceil_div(steps, block), 1));
    for (int64_t first = 0; first < steps; first += even_block) {
      const int64_t count = lesser(even_block, steps - first);
      if (terms_ + count > most_terms) flush();
      add_block(before + first * row, after + first * row, count);
      terms_ += count;
    }
  }

  void flush() {
    if (std::exchange(terms_, 0) == 0) return;
    for (int from = 0; from < model_.tags; ++from) {
      const T* const moves = model_.moves.at(from, 0);
      double* const counts = counts_.sums + int64_t{from} * model_.padded_tags;
      const T* const sums = sums_ + from * model_.tags * kLanes<T>;
      for (int to = 0; to < model_.tags; to += kLanes<T>)
        add_lanes_to<T>(totals_of<kLanes<T>>(sums, moves, to), counts + to, counts_.unit);
    }
  }

 private:
  static constexpr int64_t kBlockBytes = 20 << 10;  // Both operands of a block stay in L1.
  static constexpr int64_t kShortestBlock = 16;     // Below this, loading and storing the sums costs more than L2 does.
  // With a row of operands and one more, a tile fills the registers. The larger it is, the less it loads for each sum.
  static constexpr int kTileRows = kIsa == OPDOCK_ISA_AVX512 ? 5 : 3;
  static constexpr int kTileColumns = kIsa == OPDOCK_ISA_AVX512 ? 5 : 4;

  // Adds up the lanes of kCount sums, each times its move, into one vector. Pairing them shares the shuffles.
  template <int kCount>
  HWY_INLINE Vec<T> totals_of(const T* sums, const T* moves, int first) const {
    if (first >= model_.tags) return splat(T{0});
    if constexpr (kCount == 1) {
      return load(sums + first * kLanes<T>) * splat(moves[first]);
    } else {
      const Vec<T> lower = totals_of<kCount / 2>(sums, moves, first);
      const Vec<T> upper = totals_of<kCount / 2>(sums, moves, first + kCount / 2);
      return hn::ConcatEven(kTag<T>, upper, lower) + hn::ConcatOdd(kTag<T>, upper, lower);
    }
  }

  HWY_NOINLINE void add_block(const T* before, const T* after, int64_t steps) const {
    const int tags = model_.tags;
    for (int from = 0; from < tags; from += kTileRows) {
      for (int to = 0; to < tags; to += kTileColumns) {
        with_size<kTileRows>(tags - from, [&](auto rows) {
          with_size<kTileColumns>(tags - to, [&](auto columns) {
            add_tile<rows(), columns()>(before + from * kLanes<T>, after + to * kLanes<T>, steps, tags * kLanes<T>,
                                        sums_ + (from * tags + to) * kLanes<T>);
          });
        });
      }
    }
  }

  template <int kRows, int kColumns>
  HWY_INLINE void add_tile(const T* before, const T* after, int64_t steps, int64_t stride, T* memory) const {
    Vec<T> sums[kRows * kColumns];
    HWY_UNROLL(25)
    for (int at = 0; at < kRows * kColumns; ++at)
      sums[at] = terms_ == 0 ? splat(T{0}) : load(memory + at / kColumns * stride + at % kColumns * kLanes<T>);
    for (int64_t step = 0; step < steps; ++step, before += stride, after += stride) {
      HWY_UNROLL(5)
      for (int column = 0; column < kColumns; ++column) {
        const Vec<T> arriving = load(after + column * kLanes<T>);
        HWY_UNROLL(5)
        for (int row = 0; row < kRows; ++row) {
          sums[row * kColumns + column] =
              hn::MulAdd(load(before + row * kLanes<T>), arriving, sums[row * kColumns + column]);
        }
      }
    }
    HWY_UNROLL(25)
    for (int at = 0; at < kRows * kColumns; ++at)
      store(sums[at], memory + at / kColumns * stride + at % kColumns * kLanes<T>);
  }

  const ScaledModel<T>& model_;
  MoveCounts counts_;
  T* sums_;
  int64_t terms_ = 0;
};

OPDOCK_KERNELS_END

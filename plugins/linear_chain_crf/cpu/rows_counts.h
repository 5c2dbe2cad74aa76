// The expected moves of chains that have tags in the lanes.
#pragma once

#include "cpu/chain.h"
#include "cpu/rows_product.h"
#include "cpu/scaled_model.h"

OPDOCK_KERNELS_BEGIN

/// Adds W * before' after to the counts, a block of `after` at a time.
template <class T>
class RowsCounter {
 public:
  /// Both operands' rows lie `stride` apart. It may read kMostHeight elements past a row of `before`.
  static constexpr int kMostHeight = kIsa == OPDOCK_ISA_AVX512 ? 12 : 6;

  /// Room for a block. With few tags, its rows are close enough together as they are.
  static int64_t block_elements(int tags, int64_t terms) {
    return tags > kMostTagsInLanes ? lesser(terms, most_terms_in_float(tags)) * kBlockColumns : 0;
  }

  RowsCounter(const ScaledModel<T>& model, int64_t stride, T* block, MoveCounts counts)
      : model_(model), stride_(stride), block_(block), counts_(counts) {}

  void add(const T* before, T* after, int64_t terms) const {
    const int64_t most_terms = most_terms_in_float(model_.tags);
    for (int to = 0; to < model_.tags; to += kBlockColumns) {
      const int width = lesser(kBlockColumns, model_.tags - to);
      for (int64_t first = 0; first < terms; first += most_terms) {
        const int64_t count = lesser(most_terms, terms - first);
        add_block(before + first * stride_, packed(after + first * stride_ + to, count, width), count, to, width);
      }
    }
  }

 private:
  static constexpr int kBlockColumns = 512 / sizeof(T);  // A block then takes at most 128 KiB.
  static constexpr int kWidth = Panels<T>::kWidth;

  HWY_INLINE Panels<T> packed(T* rows, int64_t count, int width) const {
    if (model_.tags <= kMostTagsInLanes) return Panels<T>::row_major(rows, stride_);
    const Panels<T> block{block_, kWidth, count * kWidth};
    for (int64_t row = 0; row < count; ++row) {
      for (int at = 0; at < width; at += kLanes<T>) store(load(rows + row * stride_ + at), block.at(row, at));
    }
    return block;
  }

  // A tile is as high as the registers allow, and the last one is cut to thirds of that.
  HWY_NOINLINE void add_block(const T* before, const Panels<T> after, int64_t terms, int first_to, int width) const {
    constexpr int kThird = kMostHeight / 3;
    const ScaledModel<T>& model = model_;
    const MoveCounts counts = counts_;
    for (int from = 0; from < model.tags; from += kMostHeight) {
      const auto left = [=, stride = stride_](int row, int64_t k) { return splat(before[k * stride + from + row]); };
      for (int to = 0; to < width; to += kWidth) {
        const auto sums_at = [&](int row, int vector) OPDOCK_INLINE_LAMBDA {
          return counts.sums + int64_t{from + row} * model.padded_tags + first_to + to + vector * kLanes<T>;
        };
        const auto finish = [&](int row, int vector, Vec<T> sum) OPDOCK_INLINE_LAMBDA {
          if (from + row >= model.tags) return;
          const Vec<T> moves = load(model.moves.at(from + row, first_to + to + vector * kLanes<T>));
          add_lanes_to<T>(sum * moves, sums_at(row, vector), counts.unit);
        };
        for (int row = 0; model.tags > kMostTagsInLanes && row < lesser(kMostHeight, model.tags - from); ++row) {
          __builtin_prefetch(model.moves.at(from + row, first_to + to));
          for (int vector = 0; vector < 2; ++vector) __builtin_prefetch(sums_at(row, vector));
        }
        with_size<3>(static_cast<int>(ceil_div(model.tags - from, kThird)), [&](auto thirds) {
          to + kLanes<T> < width
              ? multiply_tile<SumProduct<T>, thirds() * kThird, 2>(left, after.from_column(to), terms, finish)
              : multiply_tile<SumProduct<T>, thirds() * kThird, 1>(left, after.from_column(to), terms, finish);
        });
      }
    }
  }

  const ScaledModel<T>& model_;
  int64_t stride_;
  T* block_;
  MoveCounts counts_;
};

OPDOCK_KERNELS_END

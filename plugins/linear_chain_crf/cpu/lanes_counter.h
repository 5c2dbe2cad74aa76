// The expected moves of chains that have a lane each. A row is one vector for each tag.
#pragma once

#include <utility>

#include "cpu/chain.h"
#include "cpu/scaled_model.h"

OPDOCK_KERNELS_BEGIN

/// Sums each alpha times the next step's onward weights, lane by lane and over many groups. It adds the lanes together
/// only when the sums move to double.
template <class T>
class LanesCounter {
 public:
  static int64_t elements(int tags) { return tags <= kMostTagsInLanes ? int64_t{tags} * tags * kLanes<T> : 0; }

  LanesCounter(const ScaledModel<T>& model, MoveCounts counts, T* memory)
      : model_(model), counts_(counts), sums_(memory) {}

  MoveCounts counts() const { return counts_; }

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
  static constexpr int64_t kShortestBlock = 32;     // Below this, loading and storing the sums costs more than L2 does.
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
    const EvenTiles heights(tags, kTileRows);
    EvenTiles(tags, kTileColumns).for_each([&](int to, int width) OPDOCK_INLINE_LAMBDA {
      heights.for_each([&](int from, int height) OPDOCK_INLINE_LAMBDA {
        with_size<kTileRows>(height, [&](auto rows) OPDOCK_INLINE_LAMBDA {
          with_size<kTileColumns>(width, [&](auto columns) OPDOCK_INLINE_LAMBDA {
            add_tile<rows(), columns()>(before + from * kLanes<T>, after + to * kLanes<T>, steps, tags * kLanes<T>,
                                        sums_ + (from * tags + to) * kLanes<T>);
          });
        });
      });
    });
  }

  template <int kRows, int kColumns>
  HWY_INLINE void add_tile(const T* before, const T* after, int64_t steps, int64_t stride, T* memory) const {
    Vec<T> sums[kRows * kColumns];
    HWY_UNROLL(25)
    for (int at = 0; at < kRows * kColumns; ++at)
      sums[at] = terms_ == 0 ? splat(T{0}) : load(memory + at / kColumns * stride + at % kColumns * kLanes<T>);
    for (int64_t step = 0; step < steps; ++step, before += stride, after += stride) {
      // The rows lie too far apart for the core to see that a later tile will want these.
      __builtin_prefetch(before + (2 * kRows - 2) * kLanes<T>);
      __builtin_prefetch(before + 2 * kRows * kLanes<T>);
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

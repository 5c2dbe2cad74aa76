// The two ways in which the sweeps that carry values lay out a group's chains, behind one interface.
//
// A strip is the vectors that hold one step's tags: those of all chains in lanes, and those of one chain in rows. A
// step's row is its strips, one after another.
#pragma once

#include <opdock/sdk/cpu/transpose.h>

#include "cpu/lanes_counter.h"
#include "cpu/rows_counts.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class LaneStrips {
 public:
  using V = Vec<T>;
  static constexpr int kL = kLanes<T>;
  static constexpr int kMostChains = kL;
  static constexpr int kMostStrips = 1;

  LaneStrips(int tags, int /*chains*/) : tags_(tags) {}

  static int count() { return 1; }
  int size() const { return tags_ * kL; }
  int64_t stride() const { return size(); }
  int64_t row_size() const { return size(); }
  /// Within a row.
  static int64_t place_of(int chain, int tag) { return int64_t{tag} * kL + chain; }
  /// Within an array that has a vector for each strip: a chain's first lane, and how many it has.
  static int lane_of(int chain) { return chain; }
  static constexpr int kLanesOfChain = 1;

  HWY_INLINE static V of_tags(const T* by_tag, unsigned at) { return splat(by_tag[at / kL]); }
  // These three finish a reduction over a strip's vectors.
  HWY_INLINE static V sum(V some) { return some; }
  HWY_INLINE static V highest(V some) { return some; }
  HWY_INLINE static V lowest(V some) { return some; }

  /// Steps past the end of a run get 0, and tags past the last get `padding`.
  void copy_in(const detail::Run<const T> (&runs)[kMostChains], int64_t steps, T /*padding*/, T* rows) const {
    detail::Transposer<T>::into_lanes(runs, steps * tags_, rows);
  }
  void copy_out(const T* rows, int64_t steps, const detail::Run<T> (&runs)[kMostChains]) const {
    detail::Transposer<T>::out_of_lanes(rows, steps * tags_, runs);
  }

  /// Multiplies kRows rows by the matrix. The products lie one after another.
  template <int kRows>
  HWY_NOINLINE void multiply(const std::array<const T*, kRows> rows, const Panels<T>& matrix, int64_t /*step*/,
                             T* products) const {
    constexpr int kMostColumns = kTileSums / kRows;
    (kRows == 1 ? tiles_of_one_ : tiles_of_two_).for_each([&](int first, int width) OPDOCK_INLINE_LAMBDA {
      with_size<kMostColumns>(width, [&](auto columns) OPDOCK_INLINE_LAMBDA {
        multiply_columns<kRows, columns()>(rows, matrix.data + first, matrix.row_stride, products + first * kL);
      });
    });
  }

  static int64_t counter_elements(int tags, int64_t /*steps*/) { return LanesCounter<T>::elements(tags); }

  /// Adds model.moves times the sum, over the pairs and their `steps` rows, of the first's transpose times the second.
  void count(const ScaledModel<T>& model, std::initializer_list<std::pair<const T*, T*>> pairs, int64_t steps,
             T* memory, double* sums) const {
    LanesCounter<T> counter(model, {sums}, memory);
    for (const auto& [left, right] : pairs) counter.add(left, right, steps);
    counter.flush();
  }

 private:
  template <int kRows, int kColumns>
  HWY_INLINE void multiply_columns(const std::array<const T*, kRows>& rows, const T* moves, int64_t moves_stride,
                                   T* products) const {
    const int64_t end = size();
    V sums[kRows * kColumns];
    const auto take = [&](int64_t at, const auto& add) OPDOCK_INLINE_LAMBDA {
      V leaving[kRows];
      HWY_UNROLL(2)
      for (int row = 0; row < kRows; ++row) leaving[row] = load(rows[row] + at);
      HWY_UNROLL(12)
      for (int sum = 0; sum < kRows * kColumns; ++sum) add(sums[sum], leaving[sum % kRows], splat(moves[sum / kRows]));
      moves += moves_stride;
    };
    take(0, [](V& sum, V a, V b) OPDOCK_INLINE_LAMBDA { sum = a * b; });
    for (int64_t at = kL; at < end; at += kL)
      take(at, [](V& sum, V a, V b) OPDOCK_INLINE_LAMBDA { sum = hn::MulAdd(a, b, sum); });
    HWY_UNROLL(12)
    for (int sum = 0; sum < kRows * kColumns; ++sum) store(sums[sum], products + sum % kRows * end + sum / kRows * kL);
  }

  int tags_;
  EvenTiles tiles_of_one_{tags_, kTileSums};
  EvenTiles tiles_of_two_{tags_, kTileSums / 2};
};

template <class T>
class RowStrips {
 public:
  using V = Vec<T>;
  static constexpr int kL = kLanes<T>;
  static constexpr int kMostChains = kMostGroupSize;
  static constexpr int kMostStrips = kMostChains;

  RowStrips(int tags, int chains)
      : tags_(tags), chains_(chains), size_(static_cast<int>(round_up(tags, kL))), stride_(row_stride_for<T>(tags)) {}

  /// Of a group that has this many steps in all. Each chain has the longest one's rows, and is at least half as long.
  /// Three more rows hold the products.
  static int64_t most_strips(int64_t steps) { return 2 * steps + 3 * lesser<int64_t>(steps, kMostChains); }

  int count() const { return chains_; }
  int size() const { return size_; }
  int64_t stride() const { return stride_; }
  int64_t row_size() const { return chains_ * stride_; }
  int64_t place_of(int chain, int tag) const { return chain * stride_ + tag; }
  static int lane_of(int chain) { return chain * kL; }
  static constexpr int kLanesOfChain = kL;

  HWY_INLINE static V of_tags(const T* by_tag, unsigned at) { return load(by_tag + at); }
  HWY_INLINE static V sum(V some) { return hn::SumOfLanes(kTag<T>, some); }
  HWY_INLINE static V highest(V some) { return hn::MaxOfLanes(kTag<T>, some); }
  HWY_INLINE static V lowest(V some) { return hn::MinOfLanes(kTag<T>, some); }

  void copy_in(const detail::Run<const T> (&runs)[kMostChains], int64_t steps, T padding, T* rows) const {
    for_each_vector(steps, [&](int chain, int64_t first, int tags_left, int64_t place) OPDOCK_INLINE_LAMBDA {
      const detail::Run<const T> run = runs[chain];
      const V some = first < run.size ? load_up_to(run.data + first, run.size - first, T{0}) : splat(T{0});
      store(hn::IfThenElse(hn::FirstN(kTag<T>, lesser(tags_left, kL)), some, splat(padding)), rows + place);
    });
  }
  /// What a vector writes past its row, the next row overwrites.
  void copy_out(const T* rows, int64_t steps, const detail::Run<T> (&runs)[kMostChains]) const {
    for_each_vector(steps, [&](int chain, int64_t first, int /*tags_left*/, int64_t place) OPDOCK_INLINE_LAMBDA {
      if (first < runs[chain].size) store_up_to(load(rows + place), runs[chain].size - first, runs[chain].data + first);
    });
  }

  template <int kRows>
  HWY_INLINE void multiply(const std::array<const T*, kRows> rows, const Panels<T>& matrix, int64_t step,
                           T* products) const {
    const T* sources[kRows * kMostChains];
    T* targets[kRows * kMostChains];
    for (int row = 0, at = 0; row < kRows; ++row) {
      for (int chain = 0; chain < chains_; ++chain, ++at) {
        sources[at] = rows[row] + chain * stride_;
        targets[at] = products + at * stride_;
      }
    }
    multiply_rows<SumProduct<T>>(sources, kRows * chains_, matrix, tags_, step, targets);
  }

  static int64_t counter_elements(int tags, int64_t steps) { return RowsCounter<T>::block_elements(tags, steps); }

  void count(const ScaledModel<T>& model, std::initializer_list<std::pair<const T*, T*>> pairs, int64_t steps,
             T* memory, double* sums) const {
    for (const auto& [left, right] : pairs)
      RowsCounter<T>(model, stride_, memory, {sums}).add(left, right, steps * chains_);
  }

 private:
  // Calls visit(chain, its place in the chain's run, the tags from there on, its place in the rows).
  template <class Visit>
  HWY_INLINE void for_each_vector(int64_t steps, const Visit& visit) const {
    for (int chain = 0; chain < chains_; ++chain) {
      for (int64_t step = 0; step < steps; ++step) {
        for (int at = 0; at < tags_; at += kL)
          visit(chain, step * tags_ + at, tags_ - at, step * row_size() + chain * stride_ + at);
      }
    }
  }

  int tags_;
  int chains_;
  int size_;
  int64_t stride_;
};

OPDOCK_KERNELS_END

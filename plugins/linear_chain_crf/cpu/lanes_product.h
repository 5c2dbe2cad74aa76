// A row times a matrix, with a sequence in each lane. A row is one vector for each tag.
#pragma once

#include "cpu/tiles.h"

OPDOCK_KERNELS_BEGIN

/// A step with few tags is so short that choosing its tile and counting its loops would show. So this calls
/// body(std::integral_constant<int, kTags>()) with their number if one tile holds them, and otherwise with 0.
template <class Body>
HWY_INLINE void with_few_tags(int tags, const Body& body) {
  tags <= kTileSums ? with_size<kTileSums>(tags, body) : body(std::integral_constant<int, 0>());
}

/// The matrix is row-major. kTags is as with_few_tags() gives it.
template <class T, class Semiring, int kTags>
class LanesProduct {
 public:
  HWY_INLINE LanesProduct(const Panels<T>& matrix, int tags)
      : matrix_(matrix.data), stride_(matrix.row_stride), tags_(kTags > 0 ? kTags : tags), tiles_(tags_, kTileSums) {
    for (int from = 0; kSpreadsMoves && from < kTags; ++from) {
      for (int to = 0; to < kTags; ++to) store(splat(matrix_[from * stride_ + to]), spread_ + (from * kTags + to) * kL);
    }
  }

  /// source(at) gives the row's vector that begins at that element, and finish(at, vector) takes the product's.
  template <class Source, class Finish>
  HWY_INLINE void operator()(const Source& source, const Finish& finish) const {
    if constexpr (kTags > 0) {
      multiply_tile<kTags>(0, source, finish);
    } else {
      tiles_.for_each([&](int first, int width) OPDOCK_INLINE_LAMBDA {
        with_size<kTileSums, kTileSums / 2>(
            width, [&](auto columns) OPDOCK_INLINE_LAMBDA { multiply_tile<columns()>(first, source, finish); });
      });
    }
  }

 private:
  static constexpr int kL = kLanes<T>;

  // Only AVX-512 broadcasts a move as part of its multiplication. Elsewhere a few moves are spread into vectors
  // beforehand. With more, one load brings two columns' moves, in alternate lanes, to meet the even sequences' sources
  // and then the odd ones'. Neither helps MaxPlus, which waits for its arithmetic.
  static constexpr bool kSparesBroadcasts = kIsa != OPDOCK_ISA_AVX512 && std::is_same_v<Semiring, SumProduct<T>>;
  static constexpr bool kSpreadsMoves = kSparesBroadcasts && kTags > 0;
  static constexpr bool kTakesPairs =
      kSparesBroadcasts && kTags == 0 && kIsa == OPDOCK_ISA_AVX2 && sizeof(T) == sizeof(float);

  HWY_INLINE static Vec<T> pair_at(const T* moves) {
    double both = 0;
    std::memcpy(&both, moves, sizeof both);
    return hn::BitCast(kTag<T>, splat(both));
  }

  template <int kColumns, class Source, class Finish>
  HWY_INLINE void multiply_tile(int64_t first, const Source& source, const Finish& finish) const {
    constexpr int kPaired = kTakesPairs ? kColumns / 2 * 2 : 0;
    const T* moves = kSpreadsMoves ? spread_ : matrix_ + first;
    Vec<T> sums[kColumns];
    const auto take = [&](Vec<T> leaving, const auto& add) OPDOCK_INLINE_LAMBDA {
      HWY_UNROLL(6)
      for (int column = 0; column < kPaired; column += 2) {
        add(column, hn::DupEven(leaving), pair_at(moves + column));
        add(column + 1, hn::DupOdd(leaving), pair_at(moves + column));
      }
      HWY_UNROLL(12)
      for (int column = kPaired; column < kColumns; ++column)
        add(column, leaving, kSpreadsMoves ? load(moves + column * kL) : splat(moves[column]));
      moves += kSpreadsMoves ? kTags * kL : stride_;
    };
    take(source(0), [&](int column, Vec<T> a, Vec<T> b) OPDOCK_INLINE_LAMBDA { sums[column] = Semiring::times(a, b); });
    for (int64_t at = kL; at < int64_t{tags_} * kL; at += kL) {
      take(source(at), [&](int column, Vec<T> a, Vec<T> b)
                           OPDOCK_INLINE_LAMBDA { sums[column] = Semiring::times_plus(a, b, sums[column]); });
    }
    HWY_UNROLL(6)
    for (int column = 0; column < kPaired; column += 2) {
      finish((first + column) * kL, hn::OddEven(hn::DupEven(sums[column + 1]), sums[column]));
      finish((first + column + 1) * kL, hn::OddEven(sums[column + 1], hn::DupOdd(sums[column])));
    }
    HWY_UNROLL(12)
    for (int column = kPaired; column < kColumns; ++column) finish((first + column) * kL, sums[column]);
  }

  const T* matrix_;
  int64_t stride_;
  int tags_;
  EvenTiles tiles_;
  HWY_ALIGN T spread_[kSpreadsMoves ? kTags * kTags * kL : 1];
};

OPDOCK_KERNELS_END

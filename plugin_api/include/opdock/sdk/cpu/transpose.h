// Moves flat arrays into lanes and back: element i of array l is lane l of vector i.
#pragma once

#include <opdock/sdk/cpu/vector.h>

OPDOCK_SDK_BEGIN
namespace detail {

template <class T>
struct Run {
  T* data = nullptr;
  int64_t size = 0;
};

template <class T>
class Transposer {
 public:
  /// Vectors are moved this many at a time, so the side in lanes needs room for a multiple of it.
  static constexpr int kSide = 16 / sizeof(T);

  /// Lanes are 0 past the end of their run.
  static void into_lanes(const Run<const T> (&runs)[kLanes<T>], int64_t vectors, T* lanes) {
    static constexpr T kZeros[kPiece] = {};
    for_each_piece(runs, vectors, kZeros, [&](const T* const* from, int64_t first, int64_t count) {
      for_each_stride(count, [&](auto squares, int64_t at) OPDOCK_INLINE_LAMBDA {
        Vec<T> held[squares()][kSide];
        for_each_held(squares, [&](int square, int row) {
          held[square][row] = load_blocks(kTag<T>, from + row, at + square * kSide);
        });
        HWY_UNROLL(4)
        for (auto& square : held) transpose_blocks(square);
        for_each_held(squares, [&](int square, int row) {
          store(held[square][row], lanes + (first + at + square * kSide + row) * kLanes<T>);
        });
      });
    });
    for_each_leftover(runs, [&](int lane, int64_t at) { lanes[at * kLanes<T> + lane] = runs[lane].data[at]; });
  }

  static void out_of_lanes(const T* lanes, int64_t vectors, const Run<T> (&runs)[kLanes<T>]) {
    T discarded[kPiece];
    for_each_piece(runs, vectors, discarded, [&](T* const* to, int64_t first, int64_t count) {
      for_each_stride(count, [&](auto squares, int64_t at) OPDOCK_INLINE_LAMBDA {
        Vec<T> held[squares()][kSide];
        for_each_held(squares, [&](int square, int row) {
          held[square][row] = load(lanes + (first + at + square * kSide + row) * kLanes<T>);
        });
        HWY_UNROLL(4)
        for (auto& square : held) transpose_blocks(square);
        HWY_UNROLL(4)
        for (int row = 0; row < kSide; ++row)
          store_blocks<squares()>([&](int square) { return held[square][row]; }, kTag<T>, to + row, at);
      });
    });
    for_each_leftover(runs, [&](int lane, int64_t at) { runs[lane].data[at] = lanes[at * kLanes<T> + lane]; });
  }

  /// The quick case of both: a run for each lane, one after another, all of one size of at least kSide.
  /// `meanwhile.at` is told of each vector that is moved.
  template <class Meanwhile>
  HWY_INLINE static void rows_into_lanes(const T* rows, int64_t size, T* lanes, const Meanwhile& meanwhile) {
    for_each_stride<1>(size, [&](auto /*squares*/, int64_t at) OPDOCK_INLINE_LAMBDA {
      Vec<T> square[kSide];
      square_into_lanes(RunsApart<const T>(rows + at, size), 0, square);
      for_each_held(1, [&](int /*square*/, int row) {
        store(square[row], lanes + (at + row) * kLanes<T>);
        meanwhile.at(at + row);
      });
    });
  }
  template <class Meanwhile>
  HWY_INLINE static void rows_out_of_lanes(const T* lanes, int64_t size, T* rows, const Meanwhile& meanwhile) {
    for_each_stride(size, [&](auto squares, int64_t at) OPDOCK_INLINE_LAMBDA {
      Vec<T> held[squares()][kSide];
      for_each_held(squares, [&](int square, int row) {
        held[square][row] = load(lanes + (at + square * kSide + row) * kLanes<T>);
        meanwhile.at(at + square * kSide + row);
      });
      HWY_UNROLL(4)
      for (auto& square : held) transpose_blocks(square);
      const RunsApart<T> to(rows + at, size);
      HWY_UNROLL(4)
      for (int row = 0; row < kSide; ++row)
        store_blocks<squares()>([&](int square) { return held[square][row]; }, kTag<T>, to + row, 0);
    });
  }

  /// The kSide elements from `at` on, of a run for each lane.
  template <class Runs>
  HWY_INLINE static void square_into_lanes(Runs runs, int64_t at, Vec<T> (&square)[kSide]) {
    for_each_held(1, [&](int /*square*/, int row) { square[row] = load_blocks(kTag<T>, runs + row, at); });
    transpose_blocks(square);
  }

 private:
  /// Stands for an array of pointers, to runs that start `size` apart.
  template <class Element>
  struct RunsApart {
    Element* first;
    int64_t size;

    HWY_INLINE RunsApart(Element* start, int64_t apart) : first(start), size(apart) {}
    HWY_INLINE RunsApart operator+(int lanes) const {
      RunsApart later(first + lanes * size, size);
      // Left to see through this, GCC keeps a pointer for each lane from one square to the next, and spills them.
      asm("" : "+r"(later.first));
      return later;
    }
    HWY_INLINE Element* operator*() const { return first; }
  };

  static constexpr int64_t kPiece = 1024;

  // Sixteen runs that lie a multiple of 4 KiB apart evict each other from L1, so each gives a whole line at a time.
  static constexpr int kSquares = kLanes<T> > 8 ? 4 : 1;

  // The last square may overlap the one before it, so nothing is left over.
  template <int kTogether = kSquares, class Move>
  HWY_INLINE static void for_each_stride(int64_t count, const Move& move) {
    int64_t at = 0;
    for (; kTogether > 1 && at + kTogether * kSide <= count; at += kTogether * kSide)
      move(std::integral_constant<int, kTogether>(), at);
    for (; at < count; at += kSide) move(std::integral_constant<int, 1>(), lesser(at, count - kSide));
  }

  template <class Visit>
  HWY_INLINE static void for_each_held(int squares, const Visit& visit) {
    HWY_UNROLL(16)
    for (int at = 0; at < squares * kSide; ++at) visit(at % squares, at / squares);
  }

  // Within a piece no run ends, and one that has ended is stood in for, so the loops need no test.
  template <class Element, class Move>
  HWY_INLINE static void for_each_piece(const Run<Element> (&runs)[kLanes<T>], int64_t vectors, Element* stand_in,
                                        const Move& move) {
    for (int64_t first = 0, end = 0; first < vectors; first = end) {
      end = lesser(first + kPiece, round_up(vectors, kSide));
      Element* pointers[kLanes<T>];
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        const int64_t whole = runs[lane].size / kSide * kSide;
        pointers[lane] = whole > first ? runs[lane].data + first : stand_in;
        if (whole > first) end = lesser(end, whole);
      }
      move(pointers, first, end - first);
    }
  }

  template <class Element, class Move>
  HWY_INLINE static void for_each_leftover(const Run<Element> (&runs)[kLanes<T>], const Move& move) {
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      for (int64_t at = runs[lane].size / kSide * kSide; at < runs[lane].size; ++at) move(lane, at);
    }
  }

  // Each 128-bit block comes from its own run. Loads place them, which leaves the shuffle ports the in-block work.
  template <class D, class Runs>
  HWY_INLINE static hn::Vec<D> load_blocks(D tag, Runs from, int64_t at) {
    if constexpr (hn::MaxLanes(D()) == kSide) {
      return hn::LoadU(tag, *from + at);
    } else {
      const hn::Half<D> half;
      return hn::Combine(tag, load_blocks(half, from + hn::MaxLanes(half), at), load_blocks(half, from, at));
    }
  }

  // A run gets its blocks from all the squares before the next run does, since stores to one line retire together.
  template <int kCount, class VectorOf, class D, class Runs>
  HWY_INLINE static void store_blocks(const VectorOf& vector_of, D tag, Runs to, int64_t at) {
    if constexpr (hn::MaxLanes(D()) == kSide) {
      T* const run = *to + at;
      HWY_UNROLL(4)
      for (int square = 0; square < kCount; ++square) hn::StoreU(vector_of(square), tag, run + square * kSide);
    } else {
      const hn::Half<D> half;
      store_blocks<kCount>([&](int square) { return hn::LowerHalf(half, vector_of(square)); }, half, to, at);
      store_blocks<kCount>([&](int square) { return hn::UpperHalf(half, vector_of(square)); }, half,
                           to + hn::MaxLanes(half), at);
    }
  }

  HWY_INLINE static void transpose_blocks(Vec<T> (&square)[kSide]) {
    HWY_UNROLL(2)
    for (int round = 1; round < kSide; round *= 2) {
      Vec<T> next[kSide];
      HWY_UNROLL(2)
      for (int row = 0; row < kSide / 2; ++row) {
        next[2 * row] = hn::InterleaveLower(kTag<T>, square[row], square[row + kSide / 2]);
        next[2 * row + 1] = hn::InterleaveUpper(kTag<T>, square[row], square[row + kSide / 2]);
      }
      HWY_UNROLL(4)
      for (int row = 0; row < kSide; ++row) square[row] = next[row];
    }
  }
};

}  // namespace detail
OPDOCK_SDK_END

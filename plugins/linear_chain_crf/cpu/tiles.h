// Tiles of a product, whose sums stay in registers and so need their sizes at compile time.
#pragma once

#include <opdock/sdk/cpu/convert.h>

#include <type_traits>

OPDOCK_KERNELS_BEGIN

/// Twelve sums, an operand and a broadcast fill AVX2's sixteen registers, and hide the latency of two FMA units.
inline constexpr int kTileSums = 12;

/// Calls body(std::integral_constant<int, size>()), for a size from kLeast to kMost.
template <int kMost, int kLeast = 1, class Body>
HWY_INLINE void with_size(int size, const Body& body) {
  if constexpr (kMost == kLeast) {
    body(std::integral_constant<int, kLeast>());
  } else if (size >= kMost) {
    body(std::integral_constant<int, kMost>());
  } else {
    with_size<kMost - 1, kLeast>(size, body);
  }
}

/// Cuts `size` items into the fewest tiles of at most `most`, whose sizes differ by at most 1. A small last tile would
/// have too few sums to hide their latency.
class EvenTiles {
 public:
  EvenTiles(int size, int most) : size_(size) {
    const auto count = static_cast<int>(ceil_div(size, most));
    smaller_ = size / count;
    end_of_larger_ = size % count * (smaller_ + 1);
  }

  /// Calls visit(its first item, its size).
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for (int first = 0, size = 0; first < size_; first += size) {
      size = smaller_ + (first < end_of_larger_ ? 1 : 0);
      visit(first, size);
    }
  }

 private:
  int size_;
  int smaller_;
  int end_of_larger_;
};

/// A bit for each lane that is true.
template <class T, class Mask>
HWY_INLINE uint64_t bits_of(Mask mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(kTag<T>, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

/// The semiring of forward-backward.
template <class T>
struct SumProduct {
  HWY_INLINE static Vec<T> zero() { return splat(T{0}); }
  HWY_INLINE static Vec<T> times(Vec<T> a, Vec<T> b) { return a * b; }
  HWY_INLINE static Vec<T> plus(Vec<T> a, Vec<T> b) { return a + b; }
  HWY_INLINE static Vec<T> times_plus(Vec<T> a, Vec<T> b, Vec<T> sum) { return hn::MulAdd(a, b, sum); }
};

/// That of Viterbi.
template <class T>
struct MaxPlus {
  HWY_INLINE static Vec<T> zero() { return splat(-kInfinity<T>); }
  HWY_INLINE static Vec<T> times(Vec<T> a, Vec<T> b) { return a + b; }
  HWY_INLINE static Vec<T> plus(Vec<T> a, Vec<T> b) { return hn::Max(a, b); }
  HWY_INLINE static Vec<T> times_plus(Vec<T> a, Vec<T> b, Vec<T> sum) { return hn::Max(sum, a + b); }
};

/// A matrix whose rows are padded to whole vectors. It is cut into panels of two vectors' columns. A large one keeps
/// each panel together, so that a product streams through it; a small one is simply row-major.
template <class T>
struct Panels {
  static constexpr int kWidth = 2 * kLanes<T>;
  T* data;
  int64_t row_stride;
  int64_t panel_stride;

  static Panels row_major(T* data, int64_t row_stride) { return {data, row_stride, kWidth}; }
  /// For a row and a column of each tag.
  static Panels take(int tags, bool is_small, Arena& arena) {
    const int64_t padded = round_up(tags, kLanes<T>);
    if (is_small) return row_major(arena.take<T>(tags, padded), padded);
    return {arena.take<T>(tags, round_up(tags, kWidth)), kWidth, int64_t{tags} * kWidth};
  }

  HWY_INLINE T* at(int64_t row, unsigned column) const {
    return data + row * row_stride + column / kWidth * panel_stride + column % kWidth;
  }
  HWY_INLINE Panels from_column(int column) const { return {at(0, column), row_stride, panel_stride}; }
};

/// Calls visit(its first tag, vector) for each vector of a row of Transition, which it pads with -inf. `buffer` has
/// room for a row, and `visit` may store the vector there.
template <class T, class Visit>
HWY_INLINE void for_each_in_row(Floats<T> transition, int row, int tags, T* buffer, const Visit& visit) {
  const T* const scores = readable(transition, int64_t{row} * tags, tags, buffer);
  for (int at = 0; at < tags; at += kLanes<T>) visit(at, load_up_to(scores + at, tags - at, -kInfinity<T>));
}

/// Fills a square matrix with another's transpose, and its padding with `padding`.
template <class T>
void transpose(const Panels<T>& from, int tags, T padding, const Panels<T>& to) {
  for (int first = 0; first < tags; first += kLanes<T>) {
    const int count = lesser(tags - first, kLanes<T>);
    for (int row = 0; row < tags; ++row) {
      T* const target = to.at(row, first);
      const T* const source = from.at(first, row);
      store(splat(padding), target);
      for (int lane = 0; lane < count; ++lane) target[lane] = source[lane * from.row_stride];
    }
  }
}

OPDOCK_KERNELS_END

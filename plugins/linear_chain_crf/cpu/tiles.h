// Tiles whose sums stay in registers need their sizes at compile time.
#pragma once

#include <opdock/sdk/cpu/vector.h>

#include <type_traits>

OPDOCK_KERNELS_BEGIN

/// Twelve sums, an operand and a broadcast fill AVX2's sixteen registers, and hide the latency of two FMA units.
inline constexpr int kTileSums = 12;

/// Above this, the transitions no longer stay in L1 while sequences are in lanes.
inline constexpr int kMostTagsInLanes = 64;

/// Rows of up to this many vectors are so short that a step's latency costs more than its arithmetic.
inline constexpr int kMostNarrowVectors = 2;

/// Calls body(std::integral_constant<int, size>()), for a size from 1 to kMost.
template <int kMost, class Body>
HWY_INLINE void with_size(int size, const Body& body) {
  if constexpr (kMost == 1) {
    body(std::integral_constant<int, 1>());
  } else if (size >= kMost) {
    body(std::integral_constant<int, kMost>());
  } else {
    with_size<kMost - 1>(size, body);
  }
}

/// A matrix whose rows are padded to whole vectors. It is cut into panels of two vectors' columns. A large one keeps
/// each panel together, so that a product streams through it; a small one is simply row-major.
template <class T>
struct Panels {
  static constexpr int kWidth = 2 * kLanes<T>;
  T* data;
  int64_t row_stride;
  int64_t panel_stride;

  static Panels row_major(T* data, int64_t row_stride) { return {data, row_stride, kWidth}; }
  HWY_INLINE T* at(int64_t row, unsigned column) const {
    return data + row * row_stride + column / kWidth * panel_stride + column % kWidth;
  }
};

OPDOCK_KERNELS_END

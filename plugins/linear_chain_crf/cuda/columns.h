// With few tags, a thread takes one tag and keeps that column of the moves in registers, whose number must be known.
#pragma once

#include <opdock/sdk/cuda/team.h>

OPDOCK_KERNELS_BEGIN

inline constexpr int kStepsAhead = 4;  ///< Steps whose scores are being loaded, to hide the memory's latency.
inline constexpr int kStrands = 4;     ///< Independent sums or maxima, to hide the arithmetic's.
static_assert(kStepsAhead % 2 == 0, "two rows of shared memory take turns by a step's slot");

/// A column of doubles takes twice the registers.
template <class T>
inline constexpr int kMostTagsInRegisters = sizeof(T) == sizeof(float) ? 96 : 64;

template <int kTags>
using TeamFor = std::conditional_t<kTags <= kWarpSize, Warp, Block>;
inline constexpr int kMostColumnThreads = 128;

template <int kTags>
Grid column_grid(int64_t teams, int64_t shared_bytes_each) {
  constexpr int kWarps = 2;  // Small blocks spread a small batch over the whole GPU.
  if (kTags <= kWarpSize) return {ceil_div(teams, kWarps), kWarps * kWarpSize, kWarps * shared_bytes_each};
  return {teams, static_cast<int>(round_up(kTags, kWarpSize)), shared_bytes_each};
}

/// Calls body(std::integral_constant<int, kTags>()), with the fewest registers that hold a column.
template <class T, class Body>
void with_column_size(int tags, const Body& body) {
  if (tags <= 12) return body(std::integral_constant<int, 12>());
  if (tags <= kWarpSize) return body(std::integral_constant<int, kWarpSize>());
  body(std::integral_constant<int, kMostTagsInRegisters<T>>());
}

OPDOCK_KERNELS_END

// With few tags, a thread takes one tag and keeps that column of the moves in registers, whose number must be known.
#pragma once

#include <opdock/sdk/cuda/team.h>

OPDOCK_KERNELS_BEGIN

/// Steps whose scores are loaded together, a round before their use. A round must outlast the memory's latency, and
/// be even, because two rows of shared memory take turns by a step's slot.
template <int kTags>
inline constexpr int kStepsAhead = kTags <= kWarpSize ? 8 : 2;
inline constexpr int kStrands = 4;  ///< Independent sums or maxima, to hide the arithmetic's latency.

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

/// Calls body(std::integral_constant<int, kTags>()), with the first of the sizes that holds a column.
template <int kFirst, int... kOthers, class Body>
void with_size_among(int tags, const Body& body) {
  if constexpr (sizeof...(kOthers) > 0) {
    if (tags > kFirst) return with_size_among<kOthers...>(tags, body);
  }
  body(std::integral_constant<int, kFirst>());
}

template <class T, class Body>
void with_column_size(int tags, const Body& body) {
  with_size_among<12, kWarpSize, kMostTagsInRegisters<T>>(tags, body);
}

OPDOCK_KERNELS_END

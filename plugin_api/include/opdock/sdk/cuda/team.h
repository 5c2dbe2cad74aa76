// Threads that work on one item together: a warp, or a whole block. Every member must make each call.
// Sums have a fixed order, so they give the same bits on every run.
#pragma once

#include <opdock/sdk/cuda/launch.h>

#include <bit>
#include <cmath>

OPDOCK_SDK_BEGIN

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

struct Add {
  template <class T>
  OPDOCK_KERNEL_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};

/// Passes over a NaN.
struct Largest {
  template <class T>
  OPDOCK_KERNEL_INLINE T operator()(T a, T b) const {
    return std::fmax(a, b);
  }
};

/// A power of two of neighbouring lanes, for items that are too small for a warp. The whole warp must make each call.
struct LaneGroup {
  int size;

  /// The smallest that has a lane for each of `items`, or else a warp.
  static LaneGroup for_items(int64_t items) {
    return {static_cast<int>(std::bit_ceil<uint64_t>(lesser<int64_t>(items, kWarpSize)))};
  }
  /// For a kernel that gives each of `count` groups one item. Groups past the last still have to call reduce.
  Grid grid(int64_t count) const { return {ceil_div(count * size, kBlockThreads), kBlockThreads}; }

  OPDOCK_KERNEL_INLINE int rank() const { return static_cast<int>(threadIdx.x) & (size - 1); }
  OPDOCK_KERNEL_INLINE int64_t index() const { return thread_in_grid() >> __popc(size - 1); }

  template <class T, class Combine>
  OPDOCK_KERNEL_INLINE T reduce(T value, Combine combine) const {
    for (int reach = size / 2; reach > 0; reach /= 2) value = combine(value, __shfl_xor_sync(kWholeWarp, value, reach));
    return value;
  }
};

struct Warp {
  OPDOCK_KERNEL_INLINE static int rank() { return static_cast<int>(threadIdx.x) % kWarpSize; }
  OPDOCK_KERNEL_INLINE static int size() { return kWarpSize; }
  /// Which team of the grid this is, and which of its block.
  OPDOCK_KERNEL_INLINE static int64_t index() { return thread_in_grid() / kWarpSize; }
  OPDOCK_KERNEL_INLINE static int index_in_block() { return static_cast<int>(threadIdx.x) / kWarpSize; }
  OPDOCK_KERNEL_INLINE static void sync() { __syncwarp(); }

  /// Every member gets the result.
  template <class T, class Combine>
  OPDOCK_KERNEL_INLINE static T reduce(T value, Combine combine) {
    return LaneGroup{kWarpSize}.reduce(value, combine);
  }
  template <class T>
  OPDOCK_KERNEL_INLINE static T sum(T value) {
    return reduce(value, Add());
  }
  template <class T>
  OPDOCK_KERNEL_INLINE static T largest(T value) {
    return reduce(value, Largest());
  }
};

/// For a kernel that gives each warp one item.
inline Grid warp_grid(int64_t items) { return LaneGroup{kWarpSize}.grid(items); }

/// The block's size must be a multiple of the warp's.
struct Block {
  OPDOCK_KERNEL_INLINE static int rank() { return static_cast<int>(threadIdx.x); }
  OPDOCK_KERNEL_INLINE static int size() { return static_cast<int>(blockDim.x); }
  OPDOCK_KERNEL_INLINE static int64_t index() { return blockIdx.x; }
  OPDOCK_KERNEL_INLINE static int index_in_block() { return 0; }
  OPDOCK_KERNEL_INLINE static void sync() { __syncthreads(); }

  template <class T, class Combine>
  OPDOCK_KERNEL_INLINE static T reduce(T value, Combine combine) {
    __shared__ T of_warp[kWarpSize];
    value = Warp::reduce(value, combine);
    if (Warp::rank() == 0) of_warp[Warp::index_in_block()] = value;
    sync();
    T result = of_warp[0];
    for (int warp = 1; warp < size() / kWarpSize; ++warp) result = combine(result, of_warp[warp]);
    sync();
    return result;
  }
  template <class T>
  OPDOCK_KERNEL_INLINE static T sum(T value) {
    return reduce(value, Add());
  }
  template <class T>
  OPDOCK_KERNEL_INLINE static T largest(T value) {
    return reduce(value, Largest());
  }
};

/// The sum of `terms`, for every member.
template <class Team>
OPDOCK_KERNEL_INLINE double team_total(const double* terms, int64_t count) {
  double sum = 0;
  for (int64_t at = Team::rank(); at < count; at += Team::size()) sum += terms[at];
  return Team::sum(sum);
}

/// Launch it as one block.
template <class T>
__global__ void write_total(const double* terms, int64_t count, double factor, T* total) {
  const double sum = team_total<Block>(terms, count);
  if (Block::rank() == 0) *total = static_cast<T>(sum * factor);
}

OPDOCK_SDK_END

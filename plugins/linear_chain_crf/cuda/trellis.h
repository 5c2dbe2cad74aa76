// The arrays of the scaled method, by position.
#pragma once

#include "layout.h"

OPDOCK_KERNELS_BEGIN

/// The rows of alpha and the exponentials of any run of positions lie together, so that the log domain can keep its
/// doubles there instead.
template <class T>
struct Trellis {
  int tags = 0;
  int pair_stride = 0;  ///< Of alpha, and of the exponentials.
  int stride = 0;       ///< Of beta.
  T* alpha_rows = nullptr;
  T* exps_rows = nullptr;
  T* beta_rows = nullptr;
  T* factors = nullptr;  ///< What beta was rescaled by.

  static Trellis in_workspace(int tags, int64_t rows, Arena& arena) {
    T* const pairs = arena.take<T>(rows, 2, tags);
    return {
        tags, 2 * tags, tags, pairs, pairs ? pairs + tags : nullptr, arena.take<T>(rows, tags), arena.take<T>(rows)};
  }

  /// For one sequence. The stride is odd, so that threads which take a step each meet in no bank.
  OPDOCK_KERNEL_INLINE static Trellis in_shared_memory(int tags, int steps, T* memory) {
    const int stride = tags | 1;
    const int size = steps * stride;
    return {tags, stride, stride, memory, memory + size, memory + 2 * size, memory + 3 * size};
  }
  static int64_t shared_bytes_a_step(int tags) { return (3 * (tags | 1) + 1) * int64_t{sizeof(T)}; }

  /// A state that was raised is stored with a minus sign.
  OPDOCK_KERNEL_INLINE T* alpha(int64_t position) const { return alpha_rows + position * pair_stride; }
  OPDOCK_KERNEL_INLINE T* exps(int64_t position) const { return exps_rows + position * pair_stride; }
  OPDOCK_KERNEL_INLINE T* beta(int64_t position) const { return beta_rows + position * stride; }

  /// The same arrays, with that position as 0.
  OPDOCK_KERNEL_INLINE Trellis from(int64_t position) const {
    return {tags, pair_stride, stride, alpha(position), exps(position), beta(position), factors + position};
  }
};

OPDOCK_KERNELS_END

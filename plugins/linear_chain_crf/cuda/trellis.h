// The arrays of scaling.h, by position.
#pragma once

#include "layout.h"

OPDOCK_KERNELS_BEGIN

/// The rows of u and e of any run of positions lie together, so that the log domain can keep its doubles there instead.
template <class T>
struct Trellis {
  int tags = 0;
  int pair_stride = 0;  ///< Of u, and of e.
  int stride = 0;       ///< Of b.
  T* u_rows = nullptr;
  T* e_rows = nullptr;
  T* b_rows = nullptr;
  T* factors = nullptr;  ///< What b was rescaled by.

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
  OPDOCK_KERNEL_INLINE T* u(int64_t position) const { return u_rows + position * pair_stride; }
  OPDOCK_KERNEL_INLINE T* e(int64_t position) const { return e_rows + position * pair_stride; }
  OPDOCK_KERNEL_INLINE T* b(int64_t position) const { return b_rows + position * stride; }

  /// The same arrays, with that position as 0.
  OPDOCK_KERNEL_INLINE Trellis from(int64_t position) const {
    return {tags, pair_stride, stride, u(position), e(position), b(position), factors + position};
  }
};

OPDOCK_KERNELS_END

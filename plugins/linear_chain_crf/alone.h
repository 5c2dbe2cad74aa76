#pragma once

#include <opdock/sdk/kernel.h>

OPDOCK_KERNELS_BEGIN

/// A team of one, for code that is written for a warp or a block.
struct Alone {
  OPDOCK_KERNEL_INLINE static int rank() { return 0; }
  OPDOCK_KERNEL_INLINE static int size() { return 1; }
  OPDOCK_KERNEL_INLINE static void sync() {}
  OPDOCK_KERNEL_INLINE static double sum(double value) { return value; }
  OPDOCK_KERNEL_INLINE static double largest(double value) { return value; }
};

OPDOCK_KERNELS_END

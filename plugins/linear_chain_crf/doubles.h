// Some neighbouring doubles of a row: a vector of them on a CPU, and one for each thread on a GPU.
#pragma once

#include <opdock/sdk/reals.h>

OPDOCK_KERNELS_BEGIN

using Doubles = Real<double>;
using detail::unrolled;

// Unlike max() and min(), larger() and smaller() may drop a NaN.

#if defined(OPDOCK_BACKEND_CUDA)

inline constexpr int kDoubles = 1;

OPDOCK_KERNEL_INLINE Doubles load_doubles(const double* from) { return *from; }
OPDOCK_KERNEL_INLINE void store_doubles(Doubles some, double* to) { *to = some.raw; }
OPDOCK_KERNEL_INLINE Doubles times_plus(Doubles a, Doubles b, Doubles sum) { return a * b + sum; }
OPDOCK_KERNEL_INLINE Doubles larger(Doubles a, Doubles b) { return std::fmax(a.raw, b.raw); }
OPDOCK_KERNEL_INLINE Doubles smaller(Doubles a, Doubles b) { return std::fmin(a.raw, b.raw); }

/// An atomic addition does not wait for the memory. No other thread may add to this sum, so that the order is fixed.
OPDOCK_KERNEL_INLINE void add_doubles(Doubles some, double* sum) {
#if defined(__CUDA_ARCH__)
  atomicAdd(sum, some.raw);
#else
  *sum += some.raw;
#endif
}

#else

inline constexpr int kDoubles = kLanes<double>;

HWY_INLINE Doubles load_doubles(const double* from) { return Doubles::of(load(from)); }
HWY_INLINE void store_doubles(Doubles some, double* to) { store(some.raw, to); }
HWY_INLINE Doubles times_plus(Doubles a, Doubles b, Doubles sum) {
  return Doubles::of(hn::MulAdd(a.raw, b.raw, sum.raw));
}
HWY_INLINE Doubles larger(Doubles a, Doubles b) { return Doubles::of(hn::Max(a.raw, b.raw)); }
HWY_INLINE Doubles smaller(Doubles a, Doubles b) { return Doubles::of(hn::Min(a.raw, b.raw)); }
HWY_INLINE void add_doubles(Doubles some, double* sum) { store(load(sum) + some.raw, sum); }

#endif

OPDOCK_KERNELS_END

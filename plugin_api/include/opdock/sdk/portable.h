// Marks functions that host and device code share.
#pragma once

#if defined(__CUDACC__)
#define OPDOCK_INLINE __host__ __device__ __forceinline__
#else
#define OPDOCK_INLINE inline __attribute__((always_inline))
#endif

#include <cstdint>
#include <limits>

namespace opdock::sdk {

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

OPDOCK_INLINE constexpr int64_t ceil_div(int64_t count, int64_t step) { return (count + step - 1) / step; }
OPDOCK_INLINE constexpr int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

// std::min and std::max take references, which device code cannot bind to a constant.
template <class T>
OPDOCK_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
OPDOCK_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace opdock::sdk

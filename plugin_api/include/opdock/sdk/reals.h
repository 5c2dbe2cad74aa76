// A few Reals that stay in registers.
#pragma once

#include <opdock/sdk/real.h>

#include <utility>

OPDOCK_SDK_BEGIN
namespace detail {

/// They start as 0. A plain array is filled by a loop, which makes GCC keep it in memory.
template <class T, int kCount>
struct Reals {
  Real<T> of[greater(kCount, 1)];

  OPDOCK_KERNEL_INLINE Reals() : Reals(std::make_index_sequence<greater(kCount, 1)>()) {}
  template <size_t... kAt>
  OPDOCK_KERNEL_INLINE explicit Reals(std::index_sequence<kAt...> /*places*/) : of{Real<T>(0.0 * kAt)...} {}
};

/// Calls visit(index) for each index below kCount, without a loop.
template <int kCount, class Visit>
OPDOCK_KERNEL_INLINE void unrolled(const Visit& visit) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(visit);
    visit(kCount - 1);
  }
}

}  // namespace detail
OPDOCK_SDK_END

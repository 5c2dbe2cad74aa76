// A warp stalls at the first use of a load, and then waits for later loads too. So loads are made in batches, whose
// values nothing touches until all are under way.
#pragma once

#include <opdock/sdk/cuda/launch.h>

OPDOCK_KERNELS_BEGIN

inline constexpr int kLoadsAtOnce = 8;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == sizeof(float), uint32_t, uint64_t>;

/// An element as it is stored. Widening a half is a use, so that waits for widened().
template <class T>
class RawScore {
 public:
  RawScore() = default;
  OPDOCK_KERNEL_INLINE RawScore(Floats<T> from, int64_t index)
      : bits_(from.is_native() ? same_bits<Bits>(from.native()[index]) : from.halves()[index]) {}

  OPDOCK_KERNEL_INLINE T widened(Floats<T> from) const {
    return from.is_native() ? same_bits<T>(bits_) : from.widened(static_cast<uint16_t>(bits_));
  }

 private:
  using Bits = BitsOf<T>;
  Bits bits_ = 0;
};

OPDOCK_KERNELS_END

// Moves runs of Floats to and from plain arrays, so that half-precision data is widened a cache line at a time.
#pragma once

#include <opdock/sdk/cpu/vector.h>
#include <opdock/sdk/elements.h>

#include <algorithm>

OPDOCK_SDK_BEGIN

// Highway emulates float16 on the baseline, without infinities or rounding.
inline constexpr bool kConvertsFloat16 = kIsa != OPDOCK_ISA_BASELINE;

inline void widen(const uint16_t* from, DType dtype, int64_t count, float* to) {
  const hn::Rebind<uint16_t, hn::ScalableTag<float>> narrow;
  const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> half;
  int64_t at = 0;
  if (dtype == DType::bfloat16) {
    for (; at + kLanes<float> <= count; at += kLanes<float>) {
      const auto bits = hn::PromoteTo(kTag<uint32_t>, hn::LoadU(narrow, from + at));
      store(hn::BitCast(kTag<float>, hn::ShiftLeft<16>(bits)), to + at);
    }
    for (; at < count; ++at) to[at] = from_bfloat16(from[at]);
    return;
  }
  for (; kConvertsFloat16 && at + kLanes<float> <= count; at += kLanes<float>) {
    store(hn::PromoteTo(kTag<float>, hn::BitCast(half, hn::LoadU(narrow, from + at))), to + at);
  }
  for (; at < count; ++at) to[at] = from_float16(from[at]);
}

inline void narrow(const float* from, DType dtype, int64_t count, uint16_t* to) {
  const hn::Rebind<uint16_t, hn::ScalableTag<float>> narrow;
  const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> half;
  int64_t at = 0;
  if (dtype == DType::bfloat16) {
    for (; at + kLanes<float> <= count; at += kLanes<float>) {
      const auto value = load(from + at);
      const auto bits = hn::BitCast(kTag<uint32_t>, hn::IfThenElse(value == value, value, splat(kNaN<float>)));
      const auto rounded = hn::ShiftRight<16>(bits + splat(0x7FFFU) + (hn::ShiftRight<16>(bits) & splat(1U)));
      hn::StoreU(hn::DemoteTo(narrow, hn::BitCast(kTag<int32_t>, rounded)), narrow, to + at);
    }
    for (; at < count; ++at) to[at] = to_bfloat16(from[at]);
    return;
  }
  for (; kConvertsFloat16 && at + kLanes<float> <= count; at += kLanes<float>) {
    hn::StoreU(hn::BitCast(narrow, hn::DemoteTo(half, load(from + at))), narrow, to + at);
  }
  for (; at < count; ++at) to[at] = to_float16(from[at]);
}

template <class T>
HWY_INLINE void copy_in(Floats<T> from, int64_t first, int64_t count, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    if (!from.is_native()) return widen(from.halves() + first, from.dtype, count, to);
  }
  std::copy_n(from.native() + first, count, to);
}

template <class T>
HWY_INLINE void copy_out(const T* from, Floats<T> to, int64_t first, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    if (!to.is_native()) return narrow(from, to.dtype, count, to.halves() + first);
  }
  std::copy_n(from, count, to.native() + first);
}

template <class T>
void fill_zeros(Floats<T> to, int64_t first, int64_t count) {
  if (to.is_native()) {
    std::fill_n(to.native() + first, count, T{0});
  } else {
    std::fill_n(to.halves() + first, count, uint16_t{0});
  }
}

/// The elements where they lie if they are native, and otherwise widened into `buffer`.
template <class T>
HWY_INLINE const T* readable(Floats<T> from, int64_t first, int64_t count, T* buffer) {
  if (from.is_native()) return from.native() + first;
  copy_in(from, first, count, buffer);
  return buffer;
}

/// Where to write results that commit() then makes final.
template <class T>
HWY_INLINE T* writable(Floats<T> to, int64_t first, T* buffer) {
  return to.is_native() ? to.native() + first : buffer;
}

template <class T>
HWY_INLINE void commit(const T* written, Floats<T> to, int64_t first, int64_t count) {
  if (!to.is_native()) copy_out(written, to, first, count);
}

OPDOCK_SDK_END

// Highway's widest vector for this backend, under short names.
#pragma once

#include <opdock/sdk/kernel.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

OPDOCK_SDK_BEGIN

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
inline constexpr hn::ScalableTag<T> kTag{};
template <class T>
using Vec = hn::Vec<hn::ScalableTag<T>>;
template <class T>
inline constexpr int kLanes = HWY_LANES(T);

template <class T>
HWY_INLINE Vec<T> splat(T value) {
  return hn::Set(kTag<T>, value);
}
template <class T>
HWY_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(kTag<T>, from);
}
template <class T>
HWY_INLINE void store(Vec<T> vector, T* to) {
  hn::StoreU(vector, kTag<T>, to);
}

inline constexpr bool kHasMaskedMemory = kIsa != OPDOCK_ISA_BASELINE && !HWY_MEM_OPS_MIGHT_FAULT;

/// Reads `count` elements and no more. The other lanes get `rest`.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, int64_t count, T rest) {
  const auto wanted = hn::FirstN(kTag<T>, count);
  if constexpr (kHasMaskedMemory) {
    return hn::IfThenElse(wanted, hn::MaskedLoad(wanted, kTag<T>, from), splat(rest));
  } else {
    HWY_ALIGN T lanes[kLanes<T>];
    for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = lane < count ? from[lane] : rest;
    return load(lanes);
  }
}

/// Writes `count` elements and no more.
template <class T>
HWY_INLINE void store_first(Vec<T> vector, int64_t count, T* to) {
  if constexpr (kHasMaskedMemory) {
    hn::BlendedStore(vector, hn::FirstN(kTag<T>, count), kTag<T>, to);
  } else {
    HWY_ALIGN T lanes[kLanes<T>];
    store(vector, lanes);
    HWY_UNROLL(16)
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      if (lane < count) to[lane] = lanes[lane];
    }
  }
}

/// For the vector at which `count` elements are left: a whole one, or the last part.
template <class T>
HWY_INLINE Vec<T> load_up_to(const T* from, int64_t count, T rest) {
  return HWY_LIKELY(count >= kLanes<T>) ? load(from) : load_first(from, count, rest);
}
template <class T>
HWY_INLINE void store_up_to(Vec<T> vector, int64_t count, T* to) {
  HWY_LIKELY(count >= kLanes<T>) ? store(vector, to) : store_first(vector, count, to);
}

template <class V>
HWY_INLINE hn::TFromV<V> sum_of(V vector) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), vector));
}
/// With a NaN in any lane, the result is unspecified.
template <class V>
HWY_INLINE hn::TFromV<V> max_of(V vector) {
  return hn::GetLane(hn::MaxOfLanes(hn::DFromV<V>(), vector));
}

/// Adds each lane, times `factor`, to its own double.
template <class T>
HWY_INLINE void add_lanes_to(Vec<T> vector, double* sums, double factor = 1) {
  if constexpr (std::is_same_v<T, double>) {
    store(hn::MulAdd(vector, splat(factor), load(sums)), sums);
  } else {
    const hn::Half<hn::ScalableTag<T>> half;
    add_lanes_to<double>(hn::PromoteTo(kTag<double>, hn::LowerHalf(half, vector)), sums, factor);
    add_lanes_to<double>(hn::PromoteTo(kTag<double>, hn::UpperHalf(half, vector)), sums + kLanes<double>, factor);
  }
}

OPDOCK_SDK_END

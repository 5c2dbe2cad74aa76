// The maximum or sum of a vector of tags, in each of their lanes. If the tags fit in its lower half, the slowest
// shuffle is left out, and the upper half gets 0.
#pragma once

#include <opdock/sdk/cpu/vector.h>

OPDOCK_KERNELS_BEGIN

template <class T>
HWY_INLINE Vec<T> max_across(Vec<T> vector, int tags) {
  const hn::Half<hn::ScalableTag<T>> half;
  if (tags > kLanes<T> / 2) return hn::MaxOfLanes(kTag<T>, vector);
  return hn::ZeroExtendVector(kTag<T>, hn::MaxOfLanes(half, hn::LowerHalf(half, vector)));
}

template <class T>
HWY_INLINE Vec<T> sum_across(Vec<T> vector, int tags) {
  const hn::Half<hn::ScalableTag<T>> half;
  if (tags > kLanes<T> / 2) return hn::SumOfLanes(kTag<T>, vector);
  return hn::ZeroExtendVector(kTag<T>, hn::SumOfLanes(half, hn::LowerHalf(half, vector)));
}

OPDOCK_KERNELS_END

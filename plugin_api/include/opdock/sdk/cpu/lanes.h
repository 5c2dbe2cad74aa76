// What real.h is made of on a CPU: a vector of lanes.
#pragma once

#include <opdock/sdk/cpu/math.h>

OPDOCK_SDK_BEGIN
namespace lanes {

template <class T>
using Raw = Vec<T>;
template <class T>
using Condition = hn::Mask<hn::ScalableTag<T>>;

template <class T>
HWY_INLINE Raw<T> all(T value) {
  return splat(value);
}
template <class M, class V>
HWY_INLINE V choose(M condition, V yes, V no) {
  return hn::IfThenElse(condition, yes, no);
}
template <class M>
HWY_INLINE M either(M a, M b) {
  return hn::Or(a, b);
}
template <class V>
HWY_INLINE V negative(V x) {
  return hn::Neg(x);
}
template <class V>
HWY_INLINE V magnitude(V x) {
  return hn::Abs(x);
}
/// x, negated where `by` is negative. Where `by` is 0 or NaN, either sign may come.
template <class V>
HWY_INLINE V flipped(V x, V by) {
  return hn::Xor(x, hn::And(by, hn::SignBit(hn::DFromV<V>())));
}
template <class V>
HWY_INLINE V root(V x) {
  return hn::Sqrt(x);
}
template <class V>
HWY_INLINE V exponential(V x) {
  return full_exp(x);
}
template <class V>
HWY_INLINE V exponential_of_negative(V x) {
  return bounded_exp(x);
}
template <class V>
HWY_INLINE V decay(V x) {
  return bounded_exp(hn::Neg(hn::Abs(x)));
}
template <class V>
HWY_INLINE V logarithm(V x) {
  return full_log<false>(x);
}
template <class V>
HWY_INLINE V logarithm_1p(V x) {
  return full_log<true>(x);
}
template <class V>
HWY_INLINE V logarithm_1p_of_fraction(V x) {
  return fraction_log1p(x);
}

}  // namespace lanes
OPDOCK_SDK_END

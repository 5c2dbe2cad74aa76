// A number without a value, which records only what it depends on. A row's formula is run on it while it compiles.
#pragma once

#include <opdock/sdk/functions.h>

#include <concepts>
#include <cstdint>

OPDOCK_SDK_BEGIN
namespace detail {

struct Trace {
  uint32_t reductions = 0;  ///< A bit for each that it reads directly.
  bool varies = false;      ///< Whether it differs between the elements of a row.
  bool moves = false;       ///< Whether it can have a slope.

  OPDOCK_INLINE constexpr Trace(double /*constant*/ = 0) {}
  OPDOCK_INLINE constexpr Trace(uint32_t read, bool by_element, bool with_inputs)
      : reductions(read), varies(by_element), moves(with_inputs) {}

  OPDOCK_INLINE friend constexpr Trace operator+(Trace a, Trace b) {
    return {a.reductions | b.reductions, a.varies || b.varies, a.moves || b.moves};
  }
  OPDOCK_INLINE friend constexpr Trace operator-(Trace a) { return a; }
  OPDOCK_INLINE friend constexpr Trace operator-(Trace a, Trace b) { return a + b; }
  OPDOCK_INLINE friend constexpr Trace operator*(Trace a, Trace b) { return a + b; }
  OPDOCK_INLINE friend constexpr Trace operator/(Trace a, Trace b) { return a + b; }
  OPDOCK_INLINE friend constexpr Trace operator<(Trace a, Trace b) {
    return {a.reductions | b.reductions, a.varies || b.varies, false};
  }
  OPDOCK_INLINE friend constexpr Trace operator<=(Trace a, Trace b) { return a < b; }
  OPDOCK_INLINE friend constexpr Trace operator>(Trace a, Trace b) { return a < b; }
  OPDOCK_INLINE friend constexpr Trace operator>=(Trace a, Trace b) { return a < b; }
  OPDOCK_INLINE friend constexpr Trace operator==(Trace a, Trace b) { return a < b; }

  OPDOCK_INLINE friend constexpr Trace max(Trace a, Trace b) { return a + b; }
  OPDOCK_INLINE friend constexpr Trace min(Trace a, Trace b) { return a + b; }
  OPDOCK_INLINE friend constexpr Trace clamp(Trace x, Trace low, Trace high) { return x + low + high; }
  OPDOCK_INLINE friend constexpr Trace weighted(Trace a, Trace b) { return a + b; }
  OPDOCK_INLINE friend constexpr Trace pow(Trace a, Trace b) { return a + b; }
  OPDOCK_INLINE friend constexpr Logistic<Trace> logistic(Trace a, Trace b) { return {a + b, a + b}; }
  OPDOCK_INLINE friend constexpr Trace abs(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace sqrt(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace exp(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace exp_of_minus_abs(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace expm1(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace log(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace log1p(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace sigmoid(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace softplus(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace tanh(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace erf(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace sin(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace cos(Trace x) { return x; }
  OPDOCK_INLINE friend constexpr Trace lgamma(Trace x) { return x; }
};

}  // namespace detail

template <class Condition, class Yes, class No>
requires std::same_as<Condition, detail::Trace> OPDOCK_INLINE constexpr auto select(Condition condition, Yes yes,
                                                                                    No no) {
  return condition + yes + no;
}

OPDOCK_SDK_END

// Dual numbers: a value that carries its slopes along some variables, so that a formula differentiates itself.
// A Dual of Duals carries second derivatives. derivatives.h has each function's rule.
#pragma once

#include <opdock/sdk/real.h>

#include <utility>

OPDOCK_SDK_BEGIN
namespace detail {

template <class R, int... kVariable>
struct Dual;

/// a * b, where 0 cancels anything. So a branch that is not taken, or a term of no weight, adds no NaN to a slope.
template <class T>
OPDOCK_KERNEL_INLINE Real<T> cancelling_product(Real<T> a, Real<T> b) {
  return select(lanes::either(a == 0, b == 0), 0, a * b);
}
template <class R, int... kVariable>
OPDOCK_KERNEL_INLINE Dual<R, kVariable...> cancelling_product(Dual<R, kVariable...> a, Dual<R, kVariable...> b) {
  return a.chained(cancelling_product(a.value, b.value), b.value, b, a.value);
}

/// Hasty slopes leave out the tests of cancelling_product. Unless they come out as NaN, they are the careful ones.
enum class Care { careful, hasty };

/// The flags follow from the formula alone, so the compiler folds them, and a slope that is always 0 costs nothing.
template <class R>
struct Slope {
  R amount;
  bool is_zero;
  bool is_constant;  ///< It is finite and not 0, so nothing cancels.
  bool is_hasty;

  OPDOCK_KERNEL_INLINE static Slope zero() { return {R(0), true, false, false}; }
  OPDOCK_KERNEL_INLINE static Slope one(Care care) { return {R(1), false, true, care == Care::hasty}; }
  OPDOCK_KERNEL_INLINE static Slope of(R amount, bool is_hasty = false) { return {amount, false, false, is_hasty}; }

  OPDOCK_KERNEL_INLINE Slope operator-() const {
    return is_zero ? *this : Slope{-amount, false, is_constant, is_hasty};
  }
  OPDOCK_KERNEL_INLINE Slope operator+(Slope other) const {
    if (is_zero) return other;
    return other.is_zero ? *this : of(amount + other.amount, is_hasty);
  }
  OPDOCK_KERNEL_INLINE Slope operator*(R factor) const {
    if (is_zero) return *this;
    return of(is_constant || is_hasty ? amount * factor : cancelling_product(amount, factor), is_hasty);
  }
  template <class Linear>
  OPDOCK_KERNEL_INLINE Slope mapped(const Linear& linear) const {
    return is_zero ? *this : of(linear(amount), is_hasty);
  }
  OPDOCK_KERNEL_INLINE Slope scaled(double factor) const {
    return is_zero || factor == 0 ? zero() : Slope{amount * factor, false, is_constant, is_hasty};
  }
};

template <class N>
inline constexpr bool kIsDual = false;
template <class R, int... kVariable>
inline constexpr bool kIsDual<Dual<R, kVariable...>> = true;
template <class N>
concept AnyDual = kIsDual<N>;

}  // namespace detail

template <class Condition, class Yes, class No>
requires detail::AnyDual<Yes> || detail::AnyDual<No> OPDOCK_KERNEL_INLINE auto select(Condition condition, Yes yes,
                                                                                      No no) {
  using N = std::conditional_t<detail::AnyDual<Yes>, Yes, No>;
  return N::chosen(condition, yes, no);
}

namespace detail {

/// kVariable counts from 0. It is a pack, because the flags of an array that is walked by a loop fold too late.
template <class R, int... kVariable>
struct Dual {
  using Condition = typename R::Condition;
  using Part = R;
  R value;
  Slope<R> slopes[sizeof...(kVariable)];

  template <class... Rest>
  OPDOCK_KERNEL_INLINE Dual(R at, Slope<R> first, Rest... rest) : value(at), slopes{first, rest...} {}
  OPDOCK_KERNEL_INLINE Dual(double constant = 0) : Dual(variable(constant, -1)) {}
  /// Variable number `which`, or a constant if there is no such variable.
  OPDOCK_KERNEL_INLINE static Dual variable(R at, int which, Care care = Care::careful) {
    return {at, (kVariable == which ? Slope<R>::one(care) : Slope<R>::zero())...};
  }

  /// The chain rule, for a function of this number that has `result` and `slope` here.
  OPDOCK_KERNEL_INLINE Dual chained(R result, R slope) const { return {result, slopes[kVariable] * slope...}; }
  OPDOCK_KERNEL_INLINE Dual chained(R result, R slope, const Dual& other, R other_slope) const {
    return {result, slopes[kVariable] * slope + other.slopes[kVariable] * other_slope...};
  }
  OPDOCK_KERNEL_INLINE Dual with_value(R result) const { return {result, slopes[kVariable]...}; }
  /// A linear function of this number, which is the same function of each slope.
  template <class Linear>
  OPDOCK_KERNEL_INLINE Dual mapped(const Linear& linear) const {
    return {linear(value), slopes[kVariable].mapped(linear)...};
  }

  OPDOCK_KERNEL_INLINE static Dual chosen(Condition condition, const Dual& yes, const Dual& no) {
    return {select(condition, yes.value, no.value), chosen(condition, yes.slopes[kVariable], no.slopes[kVariable])...};
  }
  OPDOCK_KERNEL_INLINE static Slope<R> chosen(Condition condition, Slope<R> yes, Slope<R> no) {
    return yes.is_zero && no.is_zero
               ? yes
               : Slope<R>::of(select(condition, yes.amount, no.amount), yes.is_hasty || no.is_hasty);
  }

  OPDOCK_KERNEL_INLINE Dual operator-() const { return {-value, -slopes[kVariable]...}; }
  OPDOCK_KERNEL_INLINE Dual operator+(const Dual& other) const {
    return {value + other.value, slopes[kVariable] + other.slopes[kVariable]...};
  }
  OPDOCK_KERNEL_INLINE Dual operator-(const Dual& other) const {
    return {value - other.value, slopes[kVariable] + -other.slopes[kVariable]...};
  }
  OPDOCK_KERNEL_INLINE Dual operator*(const Dual& other) const {
    return chained(value * other.value, other.value, other, value);
  }
  OPDOCK_KERNEL_INLINE Dual operator/(const Dual& other) const {
    const R inverse = 1 / other.value;
    return chained(value / other.value, inverse, other, -(value * inverse * inverse));
  }
  OPDOCK_KERNEL_INLINE Dual operator*(double factor) const {
    return {value * factor, slopes[kVariable].scaled(factor)...};
  }
  OPDOCK_KERNEL_INLINE Dual operator/(double divisor) const {
    return {value / divisor, slopes[kVariable].scaled(1 / divisor)...};
  }

  OPDOCK_KERNEL_INLINE Condition operator<(const Dual& other) const { return value < other.value; }
  OPDOCK_KERNEL_INLINE Condition operator<=(const Dual& other) const { return value <= other.value; }
  OPDOCK_KERNEL_INLINE Condition operator>(const Dual& other) const { return value > other.value; }
  OPDOCK_KERNEL_INLINE Condition operator>=(const Dual& other) const { return value >= other.value; }
  OPDOCK_KERNEL_INLINE Condition operator==(const Dual& other) const { return value == other.value; }
};

template <AnyDual N>
OPDOCK_KERNEL_INLINE N operator+(double constant, const N& x) {
  return N(constant) + x;
}
template <AnyDual N>
OPDOCK_KERNEL_INLINE N operator-(double constant, const N& x) {
  return N(constant) - x;
}
template <AnyDual N>
OPDOCK_KERNEL_INLINE N operator*(double constant, const N& x) {
  return x * constant;
}
template <AnyDual N>
OPDOCK_KERNEL_INLINE N operator/(double constant, const N& x) {
  return N(constant) / x;
}

template <class R, int... kVariable>
Dual<R, kVariable...> dual_of(std::integer_sequence<int, kVariable...>);
template <class R, int kVariables>
using DualOf = decltype(dual_of<R>(std::make_integer_sequence<int, kVariables>()));

/// A number and how fast it changes along one direction, which is what a second derivative is taken along.
template <class T>
using Moving = Dual<Real<T>, 0>;

template <class T>
OPDOCK_KERNEL_INLINE Moving<T> moving(Real<T> at, Real<T> rate) {
  return {at, Slope<Real<T>>::of(rate)};
}
template <class T>
OPDOCK_KERNEL_INLINE Real<T> rate_of(const Moving<T>& x) {
  return x.slopes[0].amount;
}

/// The Real at the heart of a Real or a Dual.
template <class N>
OPDOCK_KERNEL_INLINE auto bare(const N& x) {
  if constexpr (AnyDual<N>) {
    return bare(x.value);
  } else {
    return x;
  }
}

/// `x` with another Real at its heart, and the same slopes.
template <class N, class T>
OPDOCK_KERNEL_INLINE N with_bare(const N& x, Real<T> heart) {
  if constexpr (AnyDual<N>) {
    return x.with_value(with_bare(x.value, heart));
  } else {
    return heart;
  }
}

template <class N, class T>
OPDOCK_KERNEL_INLINE N constant(Real<T> heart) {
  return with_bare(N(0), heart);
}

}  // namespace detail
OPDOCK_SDK_END

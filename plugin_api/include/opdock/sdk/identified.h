// A number that knows which expression it came from.
//
// A row's formula is run once to plan its passes, and again in each pass. C++ leaves the order of `row.sum(a) +
// row.sum(b)` open, and compilers do differ between those runs. So a reduction is known by a hash of its expression,
// never by its turn. Every hash is a constant, which the compiler folds away.
#pragma once

#include <opdock/sdk/derivatives.h>
#include <opdock/sdk/trace.h>

#include <utility>

OPDOCK_SDK_BEGIN
namespace detail {

OPDOCK_INLINE constexpr uint64_t hashed(uint64_t first) { return first; }
template <class... Rest>
OPDOCK_INLINE constexpr uint64_t hashed(uint64_t first, uint64_t second, Rest... rest) {
  const uint64_t spread = (first + 1) * 0x9E3779B97F4A7C15;
  const uint64_t joined = (spread ^ spread >> 31 ^ second) * 0xBF58476D1CE4E5B9;
  return hashed(joined ^ joined >> 29, rest...);
}

/// A string literal, with its hash.
struct Literal {
  const char* text;
  uint64_t hash;

  template <size_t kSize>
  OPDOCK_INLINE constexpr Literal(const char (&given)[kSize]) : Literal(given, std::make_index_sequence<kSize>()) {}

 private:
  template <size_t... kAt>
  OPDOCK_INLINE constexpr Literal(const char* given, std::index_sequence<kAt...> /*places*/)
      : text(given), hash((hashed(kAt, static_cast<unsigned char>(given[kAt])) + ...)) {}
};

template <class N>
struct Identified;

template <class N, class... Arguments>
OPDOCK_KERNEL_INLINE constexpr Identified<N> applied(Literal function, const N& result, const Arguments&... arguments) {
  return {result, hashed(function.hash, arguments.identity...)};
}

template <class N>
struct Identified {
  N number;
  uint64_t identity;

  OPDOCK_KERNEL_INLINE constexpr Identified(const N& value, uint64_t expression)
      : number(value), identity(expression) {}
  OPDOCK_KERNEL_INLINE constexpr Identified(double constant = 0)
      : number(constant), identity(__builtin_bit_cast(uint64_t, constant)) {}

  using Self = const Identified&;
  OPDOCK_KERNEL_INLINE constexpr auto operator-() const { return applied("-", -number, *this); }
  OPDOCK_KERNEL_INLINE constexpr auto operator+(Self x) const { return applied("+", number + x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator-(Self x) const { return applied("-", number - x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator*(Self x) const { return applied("*", number * x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator/(Self x) const { return applied("/", number / x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator*(double x) const {
    return applied("*", number * x, *this, Identified(x));
  }
  OPDOCK_KERNEL_INLINE constexpr auto operator/(double x) const {
    return applied("/", number / x, *this, Identified(x));
  }
  OPDOCK_KERNEL_INLINE constexpr auto operator<(Self x) const { return applied("<", number < x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator<=(Self x) const { return applied("<=", number <= x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator>(Self x) const { return applied(">", number > x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator>=(Self x) const { return applied(">=", number >= x.number, *this, x); }
  OPDOCK_KERNEL_INLINE constexpr auto operator==(Self x) const { return applied("==", number == x.number, *this, x); }
};

template <class N>
using IdentifiedOrConstant = const std::type_identity_t<Identified<N>>&;

template <class N>
OPDOCK_KERNEL_INLINE constexpr auto operator+(double constant, const Identified<N>& x) {
  return x + constant;
}
template <class N>
OPDOCK_KERNEL_INLINE constexpr auto operator-(double constant, const Identified<N>& x) {
  return Identified<N>(constant) - x;
}
template <class N>
OPDOCK_KERNEL_INLINE constexpr auto operator*(double constant, const Identified<N>& x) {
  return x * constant;
}
template <class N>
OPDOCK_KERNEL_INLINE constexpr auto operator/(double constant, const Identified<N>& x) {
  return Identified<N>(constant) / x;
}

}  // namespace detail

template <class Condition, class Yes, class No>
OPDOCK_KERNEL_INLINE constexpr auto select(detail::Identified<Condition> condition, Yes yes, No no) {
  using R = std::conditional_t<std::is_arithmetic_v<Yes>, No, Yes>;
  static_assert(!std::is_arithmetic_v<R>, "to select between two constants, write one of them as row.number(constant)");
  return detail::applied("select", select(condition.number, R(yes).number, R(no).number), condition, R(yes), R(no));
}

template <class N>
OPDOCK_KERNEL_INLINE constexpr auto clamp(const detail::Identified<N>& x, detail::IdentifiedOrConstant<N> low,
                                          detail::IdentifiedOrConstant<N> high) {
  return detail::applied("clamp", clamp(x.number, low.number, high.number), x, low, high);
}

template <class N>
OPDOCK_KERNEL_INLINE constexpr Logistic<detail::Identified<N>> logistic(const detail::Identified<N>& logit,
                                                                        detail::IdentifiedOrConstant<N> target) {
  const auto both = logistic(logit.number, target.number);
  return {detail::applied("loss", both.loss, logit, target), detail::applied("slope", both.slope, logit, target)};
}

#define OPDOCK_IDENTIFY_UNARY(function)                                          \
  template <class N>                                                             \
  OPDOCK_KERNEL_INLINE constexpr auto function(const detail::Identified<N>& x) { \
    return detail::applied(#function, function(x.number), x);                    \
  }
#define OPDOCK_IDENTIFY_BINARY(function)                                                                            \
  template <class N>                                                                                                \
  OPDOCK_KERNEL_INLINE constexpr auto function(const detail::Identified<N>& x, detail::IdentifiedOrConstant<N> y) { \
    return detail::applied(#function, function(x.number, y.number), x, y);                                          \
  }

OPDOCK_IDENTIFY_BINARY(max)
OPDOCK_IDENTIFY_BINARY(min)
OPDOCK_IDENTIFY_BINARY(weighted)
OPDOCK_IDENTIFY_UNARY(abs)
OPDOCK_IDENTIFY_UNARY(sqrt)
OPDOCK_IDENTIFY_UNARY(exp)
OPDOCK_IDENTIFY_UNARY(exp_of_minus_abs)
OPDOCK_IDENTIFY_UNARY(log)
OPDOCK_IDENTIFY_UNARY(log1p)

namespace functions {

OPDOCK_IDENTIFY_BINARY(pow)
OPDOCK_IDENTIFY_UNARY(sigmoid)
OPDOCK_IDENTIFY_UNARY(softplus)
OPDOCK_IDENTIFY_UNARY(tanh)
OPDOCK_IDENTIFY_UNARY(expm1)
OPDOCK_IDENTIFY_UNARY(erf)
OPDOCK_IDENTIFY_UNARY(sin)
OPDOCK_IDENTIFY_UNARY(cos)
OPDOCK_IDENTIFY_UNARY(lgamma)

template <class N>
OPDOCK_KERNEL_INLINE constexpr auto pow(double base, const detail::Identified<N>& exponent) {
  return pow(detail::Identified<N>(base), exponent);
}

}  // namespace functions

#undef OPDOCK_IDENTIFY_UNARY
#undef OPDOCK_IDENTIFY_BINARY

OPDOCK_SDK_END

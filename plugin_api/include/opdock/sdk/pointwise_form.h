// What a pointwise loss's formula takes and gives, and how it is differentiated.
#pragma once

#include <opdock/sdk/derivatives.h>

#include <utility>

OPDOCK_SDK_BEGIN

/// A loss needs none. One that declares it as kForm is given Reals alone, never Duals, and has no second derivative.
struct PointwiseForm {
  int inputs = 0;
  int attributes = 0;
  int slopes = 1;
  int extras = 0;
};

inline constexpr int kMostSlopes = 4;
inline constexpr int kMostExtras = 2;

/// The loss at one element, with the slopes in the order of the schema's gradients.
template <class R>
struct Point {
  R value;
  R slopes[kMostSlopes];
  R extras[kMostExtras] = {0, 0};
};

namespace detail {

inline constexpr int kMostPointwiseArguments = 12;

template <class Loss>
concept DeclaresForm = requires {
  Loss::kForm;
};

template <class Loss, class R, size_t... kArgument>
constexpr bool has_value_of(std::index_sequence<kArgument...> /*arguments*/) {
  return requires(R * arguments) { Loss::value(arguments[kArgument]...); };
}
template <class Loss, class R, size_t... kArgument>
constexpr bool has_point_of(std::index_sequence<kArgument...> /*arguments*/) {
  return requires(R * arguments) { Loss::at(arguments[kArgument]...); };
}

template <class Loss, int kCount = 1>
constexpr int count_arguments() {
  static_assert(kCount <= kMostPointwiseArguments,
                "a loss needs `template <class R> OPDOCK_FORMULA R value(R ...)`, with 1 to 12 arguments of type R");
  if constexpr (DeclaresForm<Loss>) {
    return Loss::kForm.inputs + Loss::kForm.attributes;
  } else if constexpr (kCount > kMostPointwiseArguments ||
                       has_point_of<Loss, Real<float>>(std::make_index_sequence<kCount>()) ||
                       has_value_of<Loss, Real<float>>(std::make_index_sequence<kCount>())) {
    return kCount;
  } else {
    return count_arguments<Loss, kCount + 1>();
  }
}

template <class Loss>
constexpr PointwiseForm most_of_point() {
  if constexpr (DeclaresForm<Loss>) {
    return Loss::kForm;
  } else {
    return {.slopes = kMostSlopes, .extras = kMostExtras};
  }
}

/// A loss in either form. One that gives its value alone has a slope for every argument; the unwanted ones are dropped.
template <class Loss, class Arguments = std::make_index_sequence<count_arguments<Loss>()>>
struct PointwiseFormula;

template <class Loss, size_t... kArgument>
struct PointwiseFormula<Loss, std::index_sequence<kArgument...>> {
  static constexpr int kArguments = sizeof...(kArgument);
  static constexpr bool kIsValueAlone =
      !DeclaresForm<Loss> && !has_point_of<Loss, Real<float>>(std::index_sequence<kArgument...>());
  static constexpr int kSlopes = kIsValueAlone ? kArguments : most_of_point<Loss>().slopes;
  static constexpr int kExtras = kIsValueAlone ? 0 : most_of_point<Loss>().extras;

  template <class R>
  struct Derived {
    R value;
    R slopes[kArguments];
    R extras[1];
  };

  template <bool kWithSlopes, Care kCare = Care::careful, class R>
  OPDOCK_KERNEL_INLINE static auto at(const R* arguments) {
    if constexpr (!kIsValueAlone) {
      return Point<R>(Loss::at(arguments[kArgument]...));
    } else if constexpr (!kWithSlopes) {
      return Derived<R>{Loss::value(arguments[kArgument]...), {R(0)}, {R(0)}};
    } else {
      using N = DualOf<R, kArguments>;
      const N loss = Loss::value(N::variable(arguments[kArgument], kArgument, kCare)...);
      if (kCare == Care::hasty) return Derived<R>{loss.value, {loss.slopes[kArgument].amount...}, {R(0)}};
      // A choice by comparison can lose a NaN from a slope.
      const auto is_number = loss.value == loss.value;
      return Derived<R>{loss.value, {select(is_number, loss.slopes[kArgument].amount, loss.value)...}, {R(0)}};
    }
  }

  /// The value is the loss's own change along `directions`, and each slope is that slope's.
  template <class T>
  OPDOCK_KERNEL_INLINE static void changes(const Real<T>* arguments, const Real<T>* directions,
                                           const int* argument_of_slope, Real<T>& of_value, Real<T>* of_slopes) {
    const Moving<T> moved[] = {moving(arguments[kArgument], directions[kArgument])...};
    const auto point = at<true>(moved);
    const auto is_number = point.value.value == point.value.value;
    of_value = 0;
    for (int slope = 0; slope < kSlopes; ++slope) {
      Real<T> direction = 0;
      ((direction = argument_of_slope[slope] == kArgument ? directions[kArgument] : direction), ...);
      of_value = of_value + weighted(direction, point.slopes[slope].value);
      of_slopes[slope] = select(is_number, rate_of(point.slopes[slope]), point.value.value);
    }
  }
};

}  // namespace detail
OPDOCK_SDK_END

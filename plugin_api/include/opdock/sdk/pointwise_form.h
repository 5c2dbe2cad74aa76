// What a pointwise loss's formula takes and gives, and how a call's tensors map onto it.
#pragma once

#include <opdock/sdk/real.h>
#include <opdock/sdk/reduction.h>

#include <utility>

OPDOCK_SDK_BEGIN

/// The formula's arguments are its inputs and then its attributes, both in the schema's order.
struct PointwiseForm {
  int inputs = 0;
  int attributes = 0;
  int slopes = 1;
  int extras = 0;
};

inline constexpr int kMostSlopes = 4;
inline constexpr int kMostExtras = 2;

/// The loss at one element. Whatever a call does not need is never computed.
template <class R>
struct Point {
  R value;
  R slopes[kMostSlopes];
  R extras[kMostExtras] = {0, 0};
};

namespace detail {

enum class PointwisePass { values, slopes, both };

template <class Loss, class T>
struct PointwiseTensors {
  static constexpr int kInputs = Loss::kForm.inputs;
  static constexpr int kAttributes = Loss::kForm.attributes;
  static constexpr int kSlopes = Loss::kForm.slopes;
  static constexpr int kExtras = Loss::kForm.extras;

  int64_t size;
  bool reduced;
  double factor;
  PointwisePass pass = PointwisePass::values;
  Floats<T> inputs[kInputs];
  T attributes[kAttributes + 1]{};
  Floats<T> slopes[kSlopes];
  T* extras[kExtras + 1]{};
  const T* upstream = nullptr;
  T* loss;

  explicit PointwiseTensors(const Call& call, bool of_gradient) : size(call.input(0).size()) {
    const auto require = [](const char* field, int counted, int declared) {
      if (counted != declared)
        fail("the kernel's kForm has .", field, " = ", counted, ", but the schema has ", declared);
    };
    require("inputs", kInputs, call.input_count() - (of_gradient ? 1 : 0));
    require("attributes", kAttributes, call.attribute_count() - 1);
    require(of_gradient ? "slopes" : "extras", of_gradient ? kSlopes : kExtras, call.output_count() - 1);
    const auto reduction = call.attribute(kAttributes).template choice<Reduction>();
    reduced = reduction != Reduction::none;
    factor = reduction_factor(reduction, size);
    for (int index = 0; index < kInputs; ++index) inputs[index] = call.input(index).floats<T>();
    for (int index = 0; index < kAttributes; ++index) attributes[index] = static_cast<T>(call.attribute(index).real());
    loss = call.output(of_gradient ? kSlopes : 0).template data<T>();
    if (of_gradient) {
      pass = loss ? PointwisePass::both : PointwisePass::slopes;
      upstream = call.input(kInputs).template data<T>();
      for (int index = 0; index < kSlopes; ++index) slopes[index] = call.output(index).floats<T>();
    } else {
      for (int index = 0; index < kExtras; ++index) extras[index] = call.output(1 + index).data<T>();
    }
  }
};

template <class Loss, class R, size_t... Index>
OPDOCK_KERNEL_INLINE Point<R> evaluate(const R* arguments, std::index_sequence<Index...> /*indices*/) {
  return Loss::at(arguments[Index]...);
}

template <class Loss, class R, size_t Count>
OPDOCK_KERNEL_INLINE Point<R> evaluate(const R (&arguments)[Count]) {
  return evaluate<Loss>(arguments, std::make_index_sequence<Count>());
}

}  // namespace detail
OPDOCK_SDK_END

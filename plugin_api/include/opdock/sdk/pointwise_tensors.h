// How the tensors of a call map onto a pointwise loss's formula.
#pragma once

#include <opdock/sdk/pointwise_form.h>
#include <opdock/sdk/reduction.h>

OPDOCK_SDK_BEGIN
namespace detail {

enum class PointwisePass { values, slopes, both, second };

template <class Loss, class T>
struct PointwiseTensors {
  using Formula = PointwiseFormula<Loss>;
  static constexpr int kArguments = Formula::kArguments;
  static constexpr int kSlopes = Formula::kSlopes;
  static constexpr int kExtras = Formula::kExtras;

  int64_t size;
  bool reduced;
  double factor;
  PointwisePass pass = PointwisePass::values;
  Floats<T> arguments[kArguments];
  T constants[kArguments]{};  ///< For the arguments that have no tensor: attributes, and absent inputs.
  Floats<T> directions[kArguments];
  int argument_of_slope[kSlopes];
  Floats<T> slopes[kSlopes];
  T* extras[kExtras + 1]{};
  const T* upstream = nullptr;
  T* loss;  ///< For a second derivative, the gradient of `upstream`.

  /// `order` is 0 for the op, 1 for its gradient op, and 2 for that op's.
  PointwiseTensors(const Call& call, int order) : size(call.input(0).size()) {
    const int others = call.output_count() - 1;  // extras, or gradients
    const int inputs = call.input_count() - (order > 0 ? 1 : 0) - (order > 1 ? others : 0);
    const int attributes = call.attribute_count() - 1;
    require_counts(inputs, attributes, order == 0 ? others : -1, order == 0 ? -1 : others);

    const auto reduction = call.attribute(attributes).template choice<Reduction>();
    reduced = reduction != Reduction::none;
    factor = reduction_factor(reduction, size);
    for (int index = 0; index < kArguments; ++index) {
      if (index < inputs) arguments[index] = call.input(index).floats<T>();
      const bool is_absent = index < inputs && !call.input(index);
      if (is_absent || index >= inputs) constants[index] = is_absent ? 1 : call.attribute(index - inputs).number();
    }
    loss = call.output(order == 0 ? 0 : others).template data<T>();
    for (int& argument : argument_of_slope) argument = -1;
    for (int index = 0; order == 0 && index < others; ++index) extras[index] = call.output(1 + index).data<T>();
    if (order == 0) return;

    pass = order > 1 ? PointwisePass::second : loss ? PointwisePass::both : PointwisePass::slopes;
    upstream = call.input(inputs).template data<T>();
    for (int index = 0; index < others; ++index) {
      const int argument = Formula::kIsValueAlone || order > 1 ? call.differentiated_input(index) : -1;
      const int slope = Formula::kIsValueAlone ? argument : index;
      slopes[slope] = call.output(index).floats<T>();
      argument_of_slope[slope] = argument;
      if (order > 1) directions[argument] = call.input(inputs + 1 + index).floats<T>();
    }
  }

 private:
  static void require_counts(int inputs, int attributes, int extras, int gradients) {
    if constexpr (DeclaresForm<Loss>) {
      const auto require = [](const char* field, int counted, int declared) {
        if (declared >= 0 && counted != declared)
          fail("the kernel's kForm has .", field, " = ", counted, ", but the schema has ", declared);
      };
      require("inputs", Loss::kForm.inputs, inputs);
      require("attributes", Loss::kForm.attributes, attributes);
      require("slopes", kSlopes, gradients);
      require("extras", kExtras, extras);
    }
    if (inputs + attributes != kArguments) {
      fail("its formula takes ", kArguments, " arguments, but it needs one for each of the schema's ", inputs,
           " inputs and ", attributes, " attributes, not counting reduction");
    }
    if (extras > kExtras)
      fail("it has ", extras + 1, " outputs; value() gives one, and at() gives up to ", kMostExtras + 1);
    if (gradients > kSlopes) fail("it has ", gradients, " gradients, but a Point holds at most ", kMostSlopes);
  }
};

}  // namespace detail
OPDOCK_SDK_END

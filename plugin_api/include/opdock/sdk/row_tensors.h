// How the tensors of a call map onto a row's formula.
#pragma once

#include <opdock/sdk/reduction.h>
#include <opdock/sdk/row_plan.h>

#include <string>

OPDOCK_SDK_BEGIN
namespace detail {

/// Element k of a row lies at start_of(row) + k * inner.
template <class Formula, class T>
struct RowTensors : RowCounts<Formula> {
  using Counts = RowCounts<Formula>;
  using Counts::kInputs;

  int64_t rows = 1;
  int64_t size = 0;
  int64_t inner = 1;
  Floats<T> inputs[kInputs];
  Floats<T> directions[kInputs];
  Floats<T> class_inputs[Counts::kClassInputs + 1];
  bool has_class_inputs = false;  ///< It holds while the workspace is sized too, when no tensor has data.
  T attributes[Counts::kAttributes + 1]{};
  Floats<T> upstream;
  /// Each input's gradient, and then the result. For a second derivative, the result is the gradient of `upstream`.
  Floats<T> outputs[kInputs + 1];
  bool wants_gradients = false;

  Integers labels;
  uint32_t label_position = 0;
  Floats<T> label_weights;
  bool ignores = false;
  int64_t ignore_index = 0;
  Reduction reduction = Reduction::none;
  bool empty_mean_is_nan = false;

  /// `order` is 0 for the op, 1 for its gradient op, and 2 for that op's.
  RowTensors(const Call& call, int order) {
    read_shape(call);
    read_inputs(call);
    read_attributes(call);
    if (order == 0 || order > 1 || Counts::kIsLoss)
      outputs[kInputs] = call.output(order == 0 ? 0 : call.output_count() - 1).floats<T>();
    if (order > 0) read_gradients(call, order);
  }

  OPDOCK_INLINE int64_t start_of(int64_t row) const {
    return inner == 1 ? row * size : row / inner * size * inner + row % inner;
  }
  OPDOCK_INLINE bool is_live(int64_t row) const {
    return !Counts::kHasLabel || !ignores || labels[row] != ignore_index;
  }
  OPDOCK_INLINE bool has_bad_label(int64_t row) const {
    return Counts::kHasLabel && is_live(row) && (labels[row] < 0 || labels[row] >= size);
  }
  OPDOCK_INLINE Fault fault_at(int64_t row) const { return {label_position, 0, row, labels[row], size - 1}; }
  /// For a live row with a good label.
  OPDOCK_INLINE T label_weight(int64_t row) const { return label_weights ? label_weights[labels[row]] : T{1}; }

  /// What the sum of the losses is multiplied by, given the sum of the live rows' label weights.
  OPDOCK_INLINE double factor(double weight) const {
    if (reduction != Reduction::mean) return 1;
    return weight == 0 && !empty_mean_is_nan ? 0 : 1 / weight;
  }
  OPDOCK_INLINE T upstream_of_loss(int64_t row, double loss_factor) const {
    return static_cast<T>(upstream.native()[reduction == Reduction::none ? row : 0] * loss_factor);
  }

 private:
  void read_shape(const Call& call) {
    const Tensor first = call.input(0);
    const int64_t axis = call.attribute("axis").integer();
    const int along = static_cast<int>(axis < 0 ? axis + first.rank() : axis);
    size = first.dim(along);
    for (int other = 0; other < first.rank(); ++other) {
      if (other != along) rows *= first.dim(other);
      if (other > along) inner *= first.dim(other);
    }
    if (size == 0) rows = 0;
    if (size > INT32_MAX - 64) fail("a row has ", size, " elements, and the limit is ", INT32_MAX - 64);
  }

  // The schema checks a call. This checks that the schema and the formula mean the same by each name.
  static Tensor input_for(const Call& call, const char* function, const char* name, DTypeSet dtypes, int64_t elements) {
    const Tensor input = call.input(name);
    if (input && ((dtype_set(input.dtype()) & dtypes) == 0 || input.size() != elements)) {
      fail("its formula reads ", name, " with row.", function, "(), but its schema has that as another kind of input");
    }
    return input;
  }

  void read_inputs(const Call& call) {
    constexpr RowPlan kPlan = kRowPlan<Formula>;
    for (int index = 0; index < kInputs; ++index) {
      const char* const name = kPlan.inputs.names[index];
      const Tensor input = input_for(call, "input", name, kFloats, rows * size);
      if (!input) fail("its formula reads ", name, " with row.input(), so that input cannot be optional");
      inputs[index] = input.floats<T>();
    }
    for (int index = 0; index < Counts::kClassInputs; ++index) {
      const Tensor input = input_for(call, "class_input", kPlan.class_inputs.names[index], kFloats, size);
      class_inputs[index] = input.floats<T>();
      has_class_inputs = has_class_inputs || input;
    }
    const char* const label_name = kPlan.labels.names[0];
    if (!label_name) return;
    const Tensor label = input_for(call, "at_label", label_name, kIntegers, rows);
    if (!label) fail("its formula reads ", label_name, " with row.at_label(), so that input cannot be optional");
    labels = label.integers();
    label_position = call.input_position(label_name);
    if (kPlan.label_weights.count == 0) return;
    const Tensor weights = input_for(call, "label_weight", kPlan.label_weights.names[0], kFloats, size);
    label_weights = weights.floats<T>();
  }

  void read_attributes(const Call& call) {
    constexpr RowPlan kPlan = kRowPlan<Formula>;
    for (int index = 0; index < Counts::kAttributes; ++index) {
      if ((kPlan.presences >> index & 1) != 0) {
        attributes[index] = call.input(kPlan.attributes.names[index]) ? 1 : 0;
        continue;
      }
      const AttributeValue value = call.attribute(kPlan.attributes.names[index]);
      if (!value) fail("its formula reads ", kPlan.attributes.names[index], ", so that attribute needs a value");
      attributes[index] = static_cast<T>(value.number());
    }
    const AttributeValue reduced = call.attribute_if_any("reduction");
    if (Counts::kIsLoss && !reduced) fail("its formula gives one number for a row, so its schema must be a row_loss");
    if (!Counts::kIsLoss && reduced)
      fail("its formula gives a number for each element, so reduce that with row.sum(), or make its schema a row_op");
    if (reduced) reduction = reduced.choice<Reduction>();
    if (const AttributeValue ignored = call.attribute_if_any("ignore_index")) {
      ignores = true;
      ignore_index = ignored.integer();
    }
    if (const AttributeValue is_nan = call.attribute_if_any("empty_mean_is_nan")) empty_mean_is_nan = is_nan.flag();
  }

  void read_gradients(const Call& call, int order) {
    constexpr RowPlan kPlan = kRowPlan<Formula>;
    upstream = call.input(call.first_upstream()).floats<T>();
    const int gradients = call.output_count() - (order > 1 || Counts::kIsLoss ? 1 : 0);
    for (int output = 0; output < gradients; ++output) {
      const auto position = static_cast<uint32_t>(call.differentiated_input(output));
      int index = 0;
      while (index < kInputs && call.input_position(kPlan.inputs.names[index]) != position) ++index;
      if (index == kInputs)
        fail("its schema has a gradient for an input that its formula does not read with row.input()");
      outputs[index] = call.output(output).floats<T>();
      wants_gradients = wants_gradients || call.output(output);
      if (order > 1) directions[index] = call.input(call.input_count() - gradients + output).floats<T>();
    }
  }
};

}  // namespace detail
OPDOCK_SDK_END

// The schema of an op that works on each row along one axis. row.h makes its kernels.
#pragma once

#include <opdock/sdk/domain.h>
#include <opdock/sdk/gradient_op.h>
#include <opdock/sdk/schema.h>

#include <string>
#include <vector>

namespace opdock::sdk {

struct RowOp {
  std::string name;
  std::string doc;
  /// Floating inputs have the shape of the first, unless they are class inputs. An integer one has a label for each
  /// row.
  std::vector<Port> inputs;
  std::vector<std::string> class_inputs{};  ///< Those with one element for each place in a row, which all rows share.
  std::vector<Port> outputs;                ///< Just one.
  /// `reduction`, for a loss, and `axis` are added after these, unless they are among them. Two more names have a
  /// meaning: rows whose label is `ignore_index` give zeros, and `empty_mean_is_nan` makes the mean of nothing NaN.
  std::vector<Attribute> attributes{};
  std::vector<std::string> gradients;  ///< The inputs that have one. A class input cannot.
  std::vector<Domain> domains{};
  std::vector<Example> examples;
};

inline Attribute axis_attribute() {
  return {.name = "axis",
          .doc = "The axis that a row lies along. A negative one counts from the end.",
          .value = int64_t{-1}};
}

namespace detail {

inline bool is_label(const Port& input) { return (input.dtypes & kFloats) == 0; }

inline int row_axis(const Inference& shapes) {
  const int rank = shapes.input(0).rank();
  const int64_t axis = shapes.attribute("axis").integer();
  if (rank == 0) fail(shapes.has_shape(0), "; it needs at least one axis");
  if (axis < -rank || axis >= rank)
    fail(shapes.has_shape(0), ", so axis must be from ", -rank, " to ", rank - 1, ", not ", axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

inline void infer_rows(Inference& shapes, const RowOp& op, bool is_loss) {
  const int axis = row_axis(shapes);
  const int64_t size = shapes.input(0).dim(axis);
  std::vector<Dim> rows = shapes.dims(0);
  rows.erase(rows.begin() + axis);
  for (int input = 1; input < shapes.input_count(); ++input) {
    if (!shapes.input(input)) continue;
    if (is_label(op.inputs[input])) {
      shapes.require_one_per_row(input, shapes.extents(rows), 0);
    } else if (!holds(op.class_inputs, op.inputs[input].name)) {
      shapes.require_same_shape(input, 0);
    } else if (!may_match(shapes.input(input).size(), size)) {
      fail(shapes.has_shape(input), " but ", shapes.name(0), " has ", size, " classes; it needs one element for each");
    }
  }
  if (size == 0 && (is_loss || std::ranges::any_of(op.inputs, is_label)))
    fail(shapes.has_shape(0), "; it needs at least one class, which is an element along axis ", axis);
  if (!is_loss) return shapes.set_output_like(0, 0);
  const bool reduced = shapes.attribute("reduction").choice<Reduction>() != Reduction::none;
  shapes.set_output(0, computed_as(shapes.input(0).dtype()), reduced ? std::vector<Dim>() : rows);
}

// Short rows, long rows and rows that are not on the last axis each meet the hardware in their own way.
inline void sample_rows(const Sampler& sampler, const RowOp& op) {
  const int64_t size = sampler.choose(3, sampler.toss() ? 12 : 3 + sampler.size() / 4);
  const int64_t inner = sampler.toss() ? 1 : sampler.choose(1, 1 + sampler.size() / size);
  const int64_t outer = ceil_div(sampler.size(), size * inner);
  const bool ignores = index_of(op.attributes, "ignore_index") >= 0;
  for (const Port& input : op.inputs) {
    if (is_label(input)) {
      sampler.integers(input.name, {outer, inner}, ignores ? -1 : 0, size - 1);
    } else {
      const bool is_shared = holds(op.class_inputs, input.name);
      sample_floats(sampler, input, is_shared ? Sampler::Shape{size} : Sampler::Shape{outer, size, inner}, op.domains);
    }
  }
  for (const Attribute& attribute : op.attributes) sample_attribute(sampler, attribute);
  sampler.set_integer("axis", 1);
  if (ignores) sampler.set_integer("ignore_index", -1);
}

inline Op row_schema(RowOp op, bool is_loss) {
  if (op.inputs.empty() || op.outputs.size() != 1) fail(op.name, " needs at least one input, and just one output");
  for (const std::string& name : op.class_inputs) {
    if (index_of(op.inputs, name) < 1)
      fail(op.name, " has the class input ", name, ", which is none of its later inputs");
    if (holds(op.gradients, name)) fail(op.name, " has a gradient for ", name, ", but a class input cannot have one");
  }
  if (is_loss && index_of(op.attributes, "reduction") < 0) op.attributes.push_back(reduction_attribute());
  if (index_of(op.attributes, "axis") < 0) op.attributes.push_back(axis_attribute());
  op.outputs[0].dtypes = is_loss ? kFullFloats : op.inputs[0].dtypes;

  std::vector<std::string> rules;
  if (std::ranges::any_of(op.inputs, is_label)) {
    rules = {"a label must be a class from 0 to {}"};
    if (index_of(op.attributes, "ignore_index") >= 0) rules[0] += ", or ignore_index";
  }
  return {.name = op.name,
          .doc = op.doc,
          .inputs = op.inputs,
          .outputs = op.outputs,
          .attributes = op.attributes,
          .infer = [op, is_loss](Inference& shapes) { infer_rows(shapes, op, is_loss); },
          .gradient = Gradient{.inputs = op.gradients, .offers_loss = is_loss},
          .rules = rules,
          .examples = op.examples,
          .sample = [op](const Sampler& sampler) { sample_rows(sampler, op); },
          // Labels may weigh the mean, or be left out of it.
          .batch = stacking(op.inputs, op.outputs, op.class_inputs, std::ranges::none_of(op.inputs, is_label))};
}

}  // namespace detail

/// An op that gives a row for each row. Its output has the shape and dtype of its first input.
inline Op row_op(RowOp op) { return detail::row_schema(std::move(op), false); }

/// An op that gives a number for each row, or with `reduction` their sum or mean.
inline Op row_loss(RowOp op) { return detail::row_schema(std::move(op), true); }

}  // namespace opdock::sdk

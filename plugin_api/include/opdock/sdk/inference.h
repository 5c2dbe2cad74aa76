// What an op's shape inference reads, checks and answers.
#pragma once

#include <opdock/plugin.h>
#include <opdock/sdk/error.h>
#include <opdock/sdk/key.h>
#include <opdock/sdk/tensor.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace opdock::sdk {

/// One dimension of an output: an axis of an input plus a constant, or a constant alone.
struct Dim {
  int32_t input = OPDOCK_DIM_CONSTANT;
  int axis = 0;
  int64_t plus = 0;

  static Dim constant(int64_t extent) { return {.plus = extent}; }
  /// For a dimension that fits neither form, while what it depends on is unknown.
  static Dim ask_again() { return {.input = OPDOCK_DIM_ASK_AGAIN}; }
  Dim operator+(int64_t more) const { return {input, axis, plus + more}; }
  Dim operator-(int64_t less) const { return *this + -less; }
};

/// Whether two extents are equal, or could be once both are known.
inline bool may_match(int64_t a, int64_t b) { return a == b || a == OPDOCK_UNKNOWN_DIM || b == OPDOCK_UNKNOWN_DIM; }
inline bool may_match(std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return may_match(x, y); });
}

/// Such as "[4, ?]".
inline std::string text_of(std::span<const int64_t> shape) {
  std::string text = "[";
  for (const int64_t extent : shape) {
    if (text.size() > 1) text += ", ";
    text += extent == OPDOCK_UNKNOWN_DIM ? "?" : std::to_string(extent);
  }
  return text + "]";
}

class Inference {
 public:
  struct Output {
    bool given = false;
    DType dtype{};
    std::vector<Dim> dims;
  };

  Inference(const opdock_inference& raw, size_t input_count, size_t output_count)
      : raw_(raw), input_count_(static_cast<int>(input_count)), outputs_(output_count) {}

  int input_count() const { return input_count_; }
  int attribute_count() const { return static_cast<int>(raw_.op->attribute_count); }
  Tensor input(Key key) const { return Tensor(raw_.inputs[position(key)]); }
  AttributeValue attribute(Key key) const { return AttributeValue(raw_.attributes[key.among_attributes(*raw_.op)]); }
  const char* name(Key input) const { return raw_.op->inputs[position(input)]->name; }
  /// Such as "X has shape [4, 1]", to start an error with.
  std::string has_shape(Key key) const { return name(key) + (" has shape " + text_of(input(key).shape())); }

  Dim dim(Key key, int axis) const { return {position(key), axis < 0 ? axis + input(key).rank() : axis}; }
  /// All of an input's dimensions but the last `dropped`.
  std::vector<Dim> dims(Key key, int dropped = 0) const {
    std::vector<Dim> all;
    all.reserve(input(key).rank());
    for (int axis = 0; axis < input(key).rank() - dropped; ++axis) all.push_back(dim(key, axis));
    return all;
  }

  void set_output(Key key, DType dtype, std::vector<Dim> shape) {
    outputs_.at(key.among_outputs(*raw_.op)) = {true, dtype, std::move(shape)};
  }
  void set_output_like(Key key, Key like) { set_output(key, input(like).dtype(), dims(like)); }
  const std::vector<Output>& outputs() const { return outputs_; }

  void require_same_shape(Key key, Key like) const {
    if (may_match(input(key).shape(), input(like).shape())) return;
    fail(has_shape(key), " but ", name(like), " has ", text_of(input(like).shape()), "; they must match");
  }

  /// Requires the shape `leading`, with or without a trailing 1. `source` is the input that it was taken from.
  void require_one_per_row(Key key, std::span<const int64_t> leading, Key source) const {
    std::span<const int64_t> shape = input(key).shape();
    if (shape.size() == leading.size() + 1 && may_match(shape.back(), 1)) shape = shape.first(leading.size());
    if (may_match(shape, leading)) return;
    fail(has_shape(key), " but ", name(source), " has ", text_of(input(source).shape()), "; it must be ",
         text_of(leading), ", with or without a trailing 1");
  }

  std::vector<int64_t> extents(const std::vector<Dim>& shape) const {
    std::vector<int64_t> known;
    known.reserve(shape.size());
    for (const Dim& dim : shape) {
      const int64_t base = dim.input >= 0 ? input(dim.input).dim(dim.axis) : 0;
      const bool unknown = dim.input == OPDOCK_DIM_ASK_AGAIN || base == OPDOCK_UNKNOWN_DIM;
      known.push_back(unknown ? int64_t{OPDOCK_UNKNOWN_DIM} : base + dim.plus);
    }
    return known;
  }

 private:
  int position(Key input) const { return input.among_inputs(*raw_.op); }

  const opdock_inference& raw_;
  int input_count_;
  std::vector<Output> outputs_;
};

}  // namespace opdock::sdk

// How an op describes valid random inputs to `opdock check`.
#pragma once

#include <opdock/ext/samples.h>
#include <opdock/sdk/key.h>

#include <cstdint>
#include <vector>

namespace opdock::sdk {

class Sampler {
 public:
  using Shape = std::vector<int64_t>;

  explicit Sampler(const opdock_sampler& raw) : raw_(raw) {}

  /// About how many elements the largest input should have. 0 asks for empty ones, if the op takes any.
  int64_t size() const { return raw_.size; }
  /// Both ends are included.
  int64_t choose(int64_t low, int64_t high) const { return raw_.choose(&raw_, low, high); }
  bool toss() const { return choose(0, 1) == 1; }

  void normal(Key input, const Shape& shape, double deviation = 1) const {
    set(input, shape, OPDOCK_NORMAL, 0, deviation);
  }
  void uniform(Key input, const Shape& shape, double low = 0, double high = 1) const {
    set(input, shape, OPDOCK_UNIFORM, low, high);
  }
  void integers(Key input, const Shape& shape, int64_t low, int64_t high) const {
    set(input, shape, OPDOCK_INTEGERS, static_cast<double>(low), static_cast<double>(high));
  }
  /// The bounds of `parts` runs, which together cover `rows`.
  void offsets(Key input, int64_t parts, int64_t rows) const {
    set(input, {parts + 1}, OPDOCK_OFFSETS, 0, static_cast<double>(rows));
  }

  void set_real(Key attribute, double value) const { set(attribute, OPDOCK_VALUE_DOUBLE, &opdock_value::real, value); }
  void set_integer(Key attribute, int64_t value) const {
    set(attribute, OPDOCK_VALUE_INT64, &opdock_value::integer, value);
  }
  /// Gives the attribute one of its choices.
  void set_any_choice(Key attribute) const {
    const opdock_attribute& schema = *raw_.op->attributes[attribute.among_attributes(*raw_.op)];
    set(attribute, OPDOCK_VALUE_STRING, &opdock_value::string,
        schema.choices[choose(0, static_cast<int64_t>(schema.choice_count) - 1)]);
  }

 private:
  void set(Key input, const Shape& shape, opdock_distribution distribution, double a, double b) const {
    raw_.set_input(&raw_, input.among_inputs(*raw_.op), shape.size(), shape.data(), distribution, a, b);
  }

  template <class T>
  void set(Key attribute, opdock_value_type type, T opdock_value::*field, T content) const {
    opdock_value value{};
    value.struct_size = sizeof value;
    value.type = type;
    value.*field = content;
    raw_.set_attribute(&raw_, attribute.among_attributes(*raw_.op), &value);
  }

  const opdock_sampler& raw_;
};

}  // namespace opdock::sdk

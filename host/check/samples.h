// Valid inputs for an op, from its examples and its own description of random ones.
#pragma once

#include <opdock/op.h>

#include <optional>

namespace opdock::check {

struct Range {
  double low;
  double high;
};

struct Sample {
  std::string name;
  Tensors inputs;  ///< Floating ones are float64.
  Attributes attributes;
  std::map<std::string, Range, std::less<>> ranges{};  ///< Of the inputs that were drawn between two bounds.
};

/// The op that this one is the gradient of.
std::optional<Op> forward_of(const Op& op);
bool has_random_samples(const Op& op);

/// Nothing if the op describes none, or takes no empty inputs and `size` is 0.
std::optional<Sample> random_sample(const Op& op, int64_t size, uint64_t seed);
/// Its examples, and random samples of many sizes up to `largest`.
std::vector<Sample> samples_of(const Op& op, int64_t largest = INT64_MAX);

}  // namespace opdock::check

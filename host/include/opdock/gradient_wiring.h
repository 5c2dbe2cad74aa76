// How an op's gradient op is wired to it. It is plain data, decoded once from the names of their ports.
#pragma once

#include <opdock/schema.h>

#include <optional>
#include <vector>

namespace opdock {

/// Every number is a position in a list of ports or attributes.
struct GradientWiring {
  struct Source {
    enum class Kind {
      input,     ///< One of the op's inputs.
      output,    ///< One of its outputs.
      upstream,  ///< The gradient that arrives at one of its outputs.
    };
    Kind kind{};
    size_t port = 0;
  };
  using Positions = std::vector<std::optional<size_t>>;

  /// For each input of the gradient op: what it reads.
  std::vector<Source> reads;
  /// For each attribute of the gradient op: the op's attribute that it inherits.
  Positions attributes;
  /// For each input of the op: the output of the gradient op that is its gradient, if it has one.
  Positions gradients;
  /// For each output of the op: the input of the gradient op that takes its gradient. With none, no gradient flows
  /// through that output.
  Positions upstreams;
  /// For each output of the op: the output of the gradient op that gives it too, so that one pass can serve for both.
  Positions offered;
};

/// For a gradient op's output: the input, of that same op, whose gradient it is. It is absent when that input is.
std::optional<size_t> differentiated_input(const OpSchema& gradient, size_t output);

}  // namespace opdock

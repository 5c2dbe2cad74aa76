// What an author writes to describe a plugin. entry.h turns it into the ABI's tables.
#pragma once

#include <opdock/plugin.h>
#include <opdock/sdk/dtype.h>
#include <opdock/sdk/inference.h>
#include <opdock/sdk/reduction.h>
#include <opdock/sdk/sampler.h>

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace opdock::sdk {

/// In the order of the ABI's value types.
using Value = std::variant<double, int64_t, bool, std::string, std::vector<double>, std::vector<int64_t>,
                           std::vector<std::string>>;

enum PortFlags : uint32_t {
  kRequired = 0,
  kOptional = OPDOCK_PORT_OPTIONAL,
  kIntermediate = OPDOCK_PORT_OPTIONAL | OPDOCK_PORT_INTERMEDIATE,
};

struct Port {
  std::string name;
  std::string doc;
  DTypeSet dtypes = kFloats;
  uint32_t flags = kRequired;
};

struct Attribute {
  enum class Presence { defaulted, optional, required };

  std::string name;
  std::string doc;
  Value value;  ///< The default. Where there is none, it only gives the type.
  Presence presence = Presence::defaulted;
  std::optional<Value> at_least{};
  std::optional<Value> above{};
  std::optional<Value> at_most{};
  std::optional<Value> below{};
  std::vector<std::string> choices{};
};

inline Attribute reduction_attribute() {
  return {.name = "reduction",
          .doc = "Keeps each loss, or gives their sum or mean as a scalar. The mean of nothing is 0.",
          .value = "none",
          .choices = {"none", "sum", "mean"}};
}

/// The elements are converted to the port's kind of dtype.
struct ExampleTensor {
  std::string port;
  std::vector<int64_t> shape;
  std::vector<double> elements;
};

/// Serves the op and its gradient op: each takes the tensors that name its ports.
struct Example {
  std::string doc;
  std::vector<std::pair<std::string, Value>> attributes{};
  std::vector<ExampleTensor> given;
  std::vector<ExampleTensor> expected;
  double tolerance = 1e-6;
};

/// Declares NAME_grad. It takes the op's inputs and then `reads`. It gives the gradients of `inputs`, in that order,
/// and then, if `offers_loss` and it does not read it, the op's first output itself.
struct Gradient {
  std::vector<std::string> inputs;
  bool offers_loss = true;
  std::vector<std::string> accumulated{};  ///< Those of `inputs` whose gradient the kernel adds into.
  /// "P@GRAD" is the gradient that arrives at the output P, and "P" is that output, saved from the op's call. By
  /// default it is the first output's gradient. If there are several gradients, any may be absent, and counts as zeros.
  /// An input that is named here moves here, which lets a later version add one without moving the rest.
  std::vector<std::string> reads{};
};

struct Op {
  /// How many calls can be made as one. <opdock/ext/batch.h> has the rules.
  struct Batch {
    uint32_t rank = 0;
    std::vector<std::string> batched;  ///< Inputs and outputs.
    std::vector<std::string> shared{};
    bool has_plain_mean = false;
  };

  std::string name;
  std::string doc;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Attribute> attributes{};
  std::function<void(Inference&)> infer{};
  std::optional<Gradient> gradient{};
  std::vector<std::string> rules{};  ///< What Fault::rule indexes.
  std::vector<Example> examples{};
  std::function<void(const Sampler&)> sample{};  ///< Without it, `opdock check` has only the examples.
  std::optional<Batch> batch{};
};

struct Version {
  uint32_t major = 1;
  uint32_t minor = 0;
  uint32_t patch = 0;
};

struct Plugin {
  std::string name;
  Version version;
  std::string doc;
  std::vector<Op> ops;
};

}  // namespace opdock::sdk

// What a plugin says about itself. It is plain data, which outlives the plugin.
#pragma once

#include <opdock/tensor.h>

#include <compare>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace opdock {

struct Version {
  uint32_t major = 0;
  uint32_t minor = 0;
  uint32_t patch = 0;

  std::string text() const;
  auto operator<=>(const Version&) const = default;
};

using Value = std::variant<double, int64_t, bool, std::string, std::vector<double>, std::vector<int64_t>,
                           std::vector<std::string>>;
using Attributes = std::map<std::string, Value, std::less<>>;

/// In the order of Value's alternatives.
enum class ValueType { real, integer, boolean, string, reals, integers, strings };

std::string_view name_of(ValueType type);
/// As JSON writes it.
std::string text_of(const Value& value);

struct PortSchema {
  std::string name;
  std::string doc;
  std::vector<DType> dtypes;
  bool optional = false;
  bool intermediate = false;
  bool accumulates = false;

  bool takes(DType dtype) const { return std::ranges::find(dtypes, dtype) != dtypes.end(); }
};

struct AttributeSchema {
  std::string name;
  std::string doc;
  ValueType type{};
  bool required = false;
  std::optional<Value> default_value;
  std::optional<Value> minimum;
  std::optional<Value> maximum;
  bool above_minimum = false;
  bool below_maximum = false;
  std::vector<std::string> choices;

  /// Such as "at least 0 and at most 1" or "one of none, sum or mean"; empty if anything goes.
  std::string allowed() const;
};

struct KernelSchema {
  DeviceKind device{};
  DType dtype{};
  Isa isa{};
};

struct Example {
  std::string doc;
  Attributes attributes;
  Tensors inputs;
  Tensors outputs;
  double tolerance = 0;
};

/// How many calls of an op can be made as one. <opdock/ext/batch.h> has the rules.
struct BatchSchema {
  size_t rank = 0;
  std::vector<std::string> batched_inputs;
  std::vector<std::string> batched_outputs;
  std::vector<std::string> shared_inputs;
  bool has_plain_mean = false;
};

struct OpSchema {
  std::string name;
  std::string doc;
  std::vector<PortSchema> inputs;
  std::vector<PortSchema> outputs;
  std::vector<AttributeSchema> attributes;
  std::string gradient;  ///< The name of its gradient op, or empty.
  std::vector<KernelSchema> kernels;
  std::vector<std::string> rules;
  std::vector<Example> examples;
  /// Whether it is a gradient op's own gradient op, from <opdock/ext/second_derivative.h>. It needs no examples.
  bool is_second_derivative = false;
  std::optional<BatchSchema> batch{};
};

struct PluginSchema {
  std::string name;
  Version version;
  std::string doc;
  uint32_t abi_version = 0;
  std::filesystem::path file;
  std::vector<OpSchema> ops;
};

/// A file or folder on the search path.
struct PluginFile {
  std::filesystem::path file;
  std::shared_ptr<const PluginSchema> plugin;  ///< The last good content, if there was any.
  std::string skipped;                         ///< Why its present content is not in use; empty if it is.
  std::string last_rejection;                  ///< Stays after the file is mended.
};

/// The position of the port, attribute or op of that name, or -1.
template <class Named>
int index_of(const std::vector<Named>& list, std::string_view name) {
  const auto found = std::ranges::find(list, name, &Named::name);
  return found == list.end() ? -1 : static_cast<int>(found - list.begin());
}

inline constexpr std::string_view kGradientSuffix = "@GRAD";

inline std::string gradient_name(std::string_view name) { return std::string(name).append(kGradientSuffix); }
/// "X" for "X@GRAD"; nothing for a name that is no gradient's.
std::optional<std::string> gradient_subject(std::string_view name);

}  // namespace opdock

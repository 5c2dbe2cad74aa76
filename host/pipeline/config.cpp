#include "pipeline/config.h"

#include <fmt/ranges.h>

#include <set>

#include "call/attributes.h"
#include "core/wording.h"
#include "tensor_files/readers.h"

namespace opdock {
namespace {

constexpr size_t kLongestName = 256;

std::string checked_name(std::string name, const JsonPlace& place) {
  if (name.empty() || name.size() > kLongestName) place.refuse("a name must have 1 to {} bytes", kLongestName);
  if (name != on_one_line(name)) place.refuse("the name {} holds a control character", in_quotes(name));
  return name;
}

std::string read_name(const JsonPlace& place) { return checked_name(place.string(), place); }

InputConfig read_input(const std::string& name, const JsonPlace& place) {
  place.allow_keys({"dtype", "shape"});
  InputConfig input{checked_name(name, place), {}, {}};
  const JsonPlace dtype = place["dtype"];
  const std::string dtype_name = dtype.string();
  input.type.dtype = within(dtype.path(), [&] { return dtype_named(dtype_name); });
  Shape least;
  for (const JsonPlace& axis : place["shape"].items(kMostAxes)) {
    const bool fixed = axis.is_integer() && axis.integer() >= 0;
    if (!fixed && !(axis.is_string() && is_identifier(axis.string())))
      axis.expected(R"(a size, or a name such as "N")");
    input.type.shape.push_back(fixed ? axis.integer() : kUnknownDim);
    input.symbols.push_back(fixed ? "" : axis.string());
    least.push_back(fixed ? axis.integer() : 1);
  }
  within(place.path(), [&] { TensorType{input.type.dtype, least}.size(); });
  return input;
}

Constant read_constant(const std::string& name, const JsonPlace& place, const std::filesystem::path& folder) {
  place.allow_keys({"file", "tensor"});
  const JsonPlace file = place["file"];
  if (file.string().empty() || file.string() != on_one_line(file.string())) file.expected("the name of a file");
  Constant constant{checked_name(name, place), tidied(folder / file.string()), name};
  if (has_extension(constant.file, ".json"))
    file.refuse("JSON does not say which dtype a tensor has; save it as .safetensors or .npy");
  if (const auto tensor = place.find("tensor")) {
    if (has_extension(constant.file, ".npy"))
      tensor->refuse("a .npy file has one tensor and no names; remove this key");
    constant.tensor = tensor->string();
  }
  return constant;
}

auto limited_members(const JsonPlace& place) {
  auto members = place.members();
  if (members.size() > kMostNodes) place.refuse("it has {} entries, and the limit is {}", members.size(), kMostNodes);
  return members;
}

std::map<std::string, std::string> read_wiring(const JsonPlace& place) {
  std::map<std::string, std::string> wiring;
  for (const auto& [port, value] : place.members()) wiring[port] = read_name(value);
  return wiring;
}

NodeConfig read_node(const JsonPlace& place) {
  place.allow_keys({"op", "version", "attrs", "inputs", "outputs"});
  NodeConfig node{read_name(place["op"]), {}, {}, read_wiring(place["inputs"]), read_wiring(place["outputs"])};
  if (const auto version = place.find("version")) {
    if (!version->is_string()) version->expected(R"(a string such as "1" or "1.2")");
    node.version = within(version->path(), [&] { return VersionRange::parse(version->string()); });
  }
  if (const auto attributes = place.find("attrs")) {
    for (const auto& [name, value] : attributes->members()) node.attributes[name] = read_value(value);
  }
  return node;
}

SearchPath read_places(const JsonPlace& root, const std::filesystem::path& folder) {
  SearchPath places;
  if (const auto plugins = root.find("plugins")) {
    for (const JsonPlace& place : plugins->items(kMostNodes)) places.push_back({tidied(folder / place.string())});
  }
  return places;
}

std::vector<std::string> read_outputs(const JsonPlace& list) {
  std::vector<std::string> outputs;
  for (const JsonPlace& place : list.items(kMostNodes)) {
    const std::string name = read_name(place);
    if (std::ranges::count(outputs, name) > 0) place.refuse("{} is listed twice", in_quotes(name));
    outputs.push_back(name);
  }
  if (outputs.empty()) list.refuse("it is empty, so the pipeline would compute nothing");
  return outputs;
}

}  // namespace

std::string InputConfig::text() const {
  std::vector<std::string> axes = symbols;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].empty()) axes[axis] = std::to_string(type.shape[axis]);
  }
  return fmt::format("{} [{}]", name_of(type.dtype), fmt::join(axes, ", "));
}

PipelineConfig parse_config(std::string_view text, const std::filesystem::path& source) {
  return read_config(JsonPlace::parse(text), source);
}

PipelineConfig read_config(const JsonPlace& root, const std::filesystem::path& source) {
  // A later format may have keys that this one lacks, so its number is looked at first.
  if (const auto format = root.find("format"); format && format->integer(1) > kPipelineFormat) {
    format->refuse("it is {}, but this opdock reads only format {}; upgrade opdock", format->integer(),
                   kPipelineFormat);
  }
  root.allow_keys({"format", "plugins", "allow_world_writable_plugins", "inputs", "constants", "nodes", "loss",
                   "outputs", "train"});
  if (!root.find("format")) root.refuse(R"(the key "format" is missing; add "format": {})", kPipelineFormat);

  PipelineConfig config;
  config.source = source;
  const std::filesystem::path folder = std::filesystem::absolute(source).parent_path();
  config.plugins = read_places(root, folder);
  if (const auto allowed = root.find("allow_world_writable_plugins")) config.allows_world_writable = allowed->boolean();
  for (const auto& [name, input] : limited_members(root["inputs"])) config.inputs.push_back(read_input(name, input));
  if (const auto constants = root.find("constants")) {
    for (const auto& [name, place] : limited_members(*constants))
      config.constants.push_back(read_constant(name, place, folder));
  }
  for (const JsonPlace& node : root["nodes"].items(kMostNodes)) config.nodes.push_back(read_node(node));
  if (const auto loss = root.find("loss")) config.loss = read_name(*loss);
  config.outputs = read_outputs(root["outputs"]);
  return config;
}

PipelineConfig part_for(PipelineConfig config, const std::vector<std::string>& values) {
  std::set<std::string> needed(values.begin(), values.end());
  const auto is_needed = [&](const NodeConfig& node) {
    return std::ranges::any_of(node.outputs, [&](const auto& wire) { return needed.contains(wire.second); });
  };
  for (size_t known = 0; std::exchange(known, needed.size()) != needed.size();) {
    for (const NodeConfig& node : config.nodes) {
      if (!is_needed(node)) continue;
      for (const auto& [port, value] : node.inputs) needed.insert(value);
    }
  }
  std::erase_if(config.nodes, std::not_fn(is_needed));
  std::erase_if(config.inputs, [&](const InputConfig& input) { return !needed.contains(input.name); });
  std::erase_if(config.constants, [&](const Constant& constant) { return !needed.contains(constant.name); });
  config.loss.reset();
  config.outputs = values;
  return config;
}

}  // namespace opdock

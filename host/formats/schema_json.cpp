#include "formats/schema_json.h"

#include <nlohmann/json.hpp>

#include "core/wording.h"
#include "formats/json_tensor.h"

namespace opdock {
namespace {

template <class Items, class Convert>
Json json_list(const Items& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json value_json(const Value& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Json batch_json(const BatchSchema& batch) {
  return {{"rank", batch.rank},
          {"batched_inputs", batch.batched_inputs},
          {"batched_outputs", batch.batched_outputs},
          {"shared_inputs", batch.shared_inputs},
          {"has_plain_mean", batch.has_plain_mean}};
}

Json port_json(const PortSchema& port) {
  return {{"name", port.name},
          {"doc", port.doc},
          {"dtypes", texts_of(port.dtypes, [](DType dtype) { return name_of(dtype); })},
          {"optional", port.optional},
          {"intermediate", port.intermediate},
          {"accumulates", port.accumulates}};
}

Json attribute_json(const AttributeSchema& attribute) {
  Json json = {{"name", attribute.name},
               {"doc", attribute.doc},
               {"type", name_of(attribute.type)},
               {"required", attribute.required}};
  if (attribute.default_value) json["default"] = value_json(*attribute.default_value);
  if (attribute.minimum) json[attribute.above_minimum ? "above" : "at_least"] = value_json(*attribute.minimum);
  if (attribute.maximum) json[attribute.below_maximum ? "below" : "at_most"] = value_json(*attribute.maximum);
  if (!attribute.choices.empty()) json["choices"] = attribute.choices;
  return json;
}

Json kernel_json(const KernelSchema& kernel) {
  Json json = {{"device", Device{kernel.device}.name()}, {"dtype", name_of(kernel.dtype)}};
  if (kernel.device == DeviceKind::cpu) json["isa"] = name_of(kernel.isa);
  return json;
}

Json example_json(const Example& example) {
  Json json = {{"doc", example.doc}, {"attrs", Json::object()}};
  for (const auto& [name, value] : example.attributes) json["attrs"][name] = value_json(value);
  for (const auto& [name, tensor] : example.inputs) json["inputs"][name] = parse_json(nested_json(tensor));
  for (const auto& [name, tensor] : example.outputs) json["outputs"][name] = parse_json(nested_json(tensor));
  return json;
}

std::vector<std::string> devices_of(std::span<const OpSchema> ops) {
  std::vector<std::string> names;
  for (const Device device : {kCpu, kCuda}) {
    const auto runs_there = [&](const OpSchema& op) {
      return std::ranges::count(op.kernels, device.kind, &KernelSchema::device) > 0;
    };
    if (std::ranges::any_of(ops, runs_there)) names.push_back(device.name());
  }
  return names;
}

}  // namespace

std::vector<std::string> devices_of(const OpSchema& op) { return devices_of(std::span(&op, 1)); }
std::vector<std::string> devices_of(const PluginSchema& plugin) { return devices_of(std::span(plugin.ops)); }

std::vector<std::string> listed_ops(const PluginSchema& plugin) {
  std::vector<std::string> names;
  for (const OpSchema& op : plugin.ops) {
    if (!op.is_second_derivative) names.push_back(op.name);
  }
  return names;
}

std::string plugin_files_json(const std::vector<PluginFile>& files) {
  Json json = {{"plugins", Json::array()}, {"skipped", Json::array()}};
  for (const PluginFile& found : files) {
    if (!found.skipped.empty()) json["skipped"].push_back({{"file", found.file.string()}, {"reason", found.skipped}});
    if (!found.plugin) continue;
    json["plugins"].push_back({{"name", found.plugin->name},
                               {"version", found.plugin->version.text()},
                               {"file", found.file.string()},
                               {"ops", listed_ops(*found.plugin)},
                               {"devices", devices_of(*found.plugin)},
                               {"last_rejection", found.last_rejection.empty() ? Json() : Json(found.last_rejection)}});
  }
  return dump_json(json, 2);
}

std::string op_json(const OpSchema& op, const PluginSchema& plugin) {
  const Json json = {{"name", op.name},
                     {"plugin", plugin.name},
                     {"version", plugin.version.text()},
                     {"file", plugin.file.string()},
                     {"doc", op.doc},
                     {"inputs", json_list(op.inputs, port_json)},
                     {"outputs", json_list(op.outputs, port_json)},
                     {"attributes", json_list(op.attributes, attribute_json)},
                     {"gradient", op.gradient.empty() ? Json() : Json(op.gradient)},
                     {"batch", op.batch ? batch_json(*op.batch) : Json()},
                     {"kernels", json_list(op.kernels, kernel_json)},
                     {"examples", json_list(op.examples, example_json)}};
  return dump_json(json, 2);
}

}  // namespace opdock

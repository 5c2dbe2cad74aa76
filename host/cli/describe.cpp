#include <fmt/ranges.h>

#include "cli/commands.h"
#include "core/wording.h"
#include "formats/json_tensor.h"
#include "formats/schema_json.h"
#include "train/description.h"

namespace opdock::cli {
namespace {

void print_ports(std::string_view heading, const std::vector<PortSchema>& ports) {
  fmt::print("\n{}\n", heading);
  for (const PortSchema& port : ports) {
    const auto dtypes = texts_of(port.dtypes, [](DType dtype) { return name_of(dtype); });
    fmt::print("  {} ({}{}{})\n      {}\n", port.name, listed(dtypes, "or"), port.optional ? "; optional" : "",
               port.accumulates ? "; added into" : "", port.doc);
  }
}

void print_attribute(const AttributeSchema& attribute) {
  std::vector<std::string> facts = {std::string(name_of(attribute.type))};
  if (!attribute.allowed().empty()) facts.push_back(attribute.allowed());
  if (attribute.default_value) facts.push_back("default " + text_of(*attribute.default_value));
  if (!attribute.default_value) facts.emplace_back(attribute.required ? "required" : "optional");
  fmt::print("  {} ({})\n      {}\n", attribute.name, fmt::join(facts, "; "), attribute.doc);
}

void print_example(const Example& example) {
  fmt::print("\nExample: {}\n", example.doc);
  for (const auto& [name, value] : example.attributes) fmt::print("  with  {} = {}\n", name, text_of(value));
  for (const auto& [name, tensor] : example.inputs) fmt::print("  given {} = {}\n", name, nested_json(tensor));
  for (const auto& [name, tensor] : example.outputs) fmt::print("  gives {} = {}\n", name, nested_json(tensor));
}

}  // namespace

void describe(const HostOptions& options, const std::string& name, const std::string& version, bool json) {
  const Op op = Host(options).op(name, version);
  const OpSchema& schema = op.schema();
  if (json) return fmt::print("{}\n", op_json(schema, op.plugin_schema()));

  fmt::print("{}  ({})  {}\n\n{}\n", op.title(), fmt::join(devices_of(schema), ", "), op.plugin_schema().file.string(),
             schema.doc);
  print_ports("Inputs", schema.inputs);
  print_ports("Outputs", schema.outputs);
  if (!schema.attributes.empty()) fmt::print("\nAttributes\n");
  std::ranges::for_each(schema.attributes, print_attribute);
  if (const std::optional<Op> gradient = op.gradient()) {
    std::vector<std::string> given = names_of(gradient->schema().outputs);
    std::erase_if(given, [](const std::string& port) { return !gradient_subject(port); });
    fmt::print("\nGradient\n  {} gives {}\n", schema.gradient, listed(given));
  }
  std::ranges::for_each(schema.examples, print_example);
}

void describe_model(const HostOptions& options, const std::string& file, int64_t strongest, bool json) {
  Host host(options);
  const Model model = Model::load(host, file);
  fmt::print("{}", json ? description_json(model, strongest) + "\n" : description_text(model, strongest));
}

}  // namespace opdock::cli

#include "model/model.h"

#include "model/text.h"

namespace opdock {
namespace {

constexpr const char* kFormatKey = "opdock_model_format";
constexpr const char* kPipelineKey = "pipeline";
constexpr std::string_view kConstantsPrefix = "constants/";

Stored parameters_in(Tensors& tensors) { return {tensors, "parameters/"}; }

std::vector<Constant> constants_in(const Tensors& tensors) {
  std::vector<Constant> constants;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(kConstantsPrefix))
      constants.push_back({.name = name.substr(kConstantsPrefix.size()), .value = tensor});
  }
  return constants;
}

const std::string& pipeline_text_in(const Metadata& metadata) {
  if (!metadata.contains(kFormatKey) || !metadata.contains(kPipelineKey))
    fail("it holds tensors, but is no model from opdock train");
  const std::string& format = metadata.at(kFormatKey);
  if (format != "1" && format != std::to_string(kModelFormat)) {
    fail("its model format is {}, but this opdock reads only formats 1 and {}{}", in_quotes(format), kModelFormat,
         number_in(format) > kModelFormat ? "; upgrade opdock" : "");
  }
  return metadata.at(kPipelineKey);
}

}  // namespace

Model::Model(Recipe given)
    : recipe(std::move(given)),
      data(within_file(recipe.source(), [&] { return DataOptions(recipe.settings()["data"]); })),
      feeds(within_file(recipe.source(), [&] { return Feeds(recipe); })) {
  within_file(recipe.source(), [&] {
    const JsonPlace declared = recipe.settings()["parameters"];
    for (const auto& [name, place] : declared.members()) parameters.emplace_back(name, place, recipe, feeds);
    if (parameters.empty()) declared.refuse("it is empty, so there is nothing to train");
    for (const PipelineInfo::Port& input : recipe.inputs()) {
      if (!feeds.has(input.name) && index_of(parameters, input.name) < 0)
        recipe.settings().refuse(R"(the input {} is under neither "feed" nor "parameters")", in_quotes(input.name));
    }
  });
}

Model Model::load(Host& host, const std::filesystem::path& file) { return from(host, content_of(file), file); }

Safetensors Model::content_of(const std::filesystem::path& file) {
  if (lower_case(file.extension().string()) == ".json")
    fail("{}: it is a config; give the model that opdock train makes from it", file.string());
  return read_safetensors(file);
}

Model Model::from(Host& host, Safetensors content, const std::filesystem::path& file) {
  const std::string text = within_file(file, [&] { return pipeline_text_in(content.metadata); });
  Model model(Recipe::from_model(host, text, constants_in(content.tensors), file));
  within_file(file, [&] {
    model.feeds.restore(content.tensors);
    for (Parameter& parameter : model.parameters)
      parameter.value = parameters_in(content.tensors).get(parameter.name, parameter.type(model.feeds));
  });
  return model;
}

void Model::save(const std::filesystem::path& file) const {
  const std::vector<Constant>& constants = recipe.config().constants;
  const int format = constants.empty() ? 1 : kModelFormat;
  Safetensors content{{}, {{kFormatKey, std::to_string(format)}, {kPipelineKey, recipe.stored_text()}}};
  for (const Constant& constant : constants)
    content.tensors[std::string(kConstantsPrefix) + constant.name] = constant.value;
  feeds.save(content.tensors);
  for (const Parameter& parameter : parameters) parameters_in(content.tensors).put(parameter.name, parameter.value);
  write_safetensors(file, content);
}

DataOptions Model::reading(const std::string& encoding, bool needs_label) const {
  DataOptions options = data;
  options.encoding = encoding;
  options.label = feeds.label().column();
  options.needed = names_of(feeds.columns());
  options.classes = feeds.label().classes();
  if (needs_label) options.needed.push_back(options.label);
  if (!data.group.empty()) options.needed.push_back(data.group);
  return options;
}

Tensors Model::inputs_for(const Examples& examples) const {
  Tensors inputs = feeds.inputs_for(examples);
  for (const Parameter& parameter : parameters) inputs[parameter.name] = parameter.value;
  return inputs;
}

}  // namespace opdock

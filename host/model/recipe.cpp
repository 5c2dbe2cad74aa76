#include "model/recipe.h"

#include <nlohmann/json.hpp>

#include "core/file.h"
#include "core/wording.h"
#include "pipeline/pipeline_follower.h"

namespace opdock {
namespace {

Json without_folders(Json config) {
  if (!config.is_object()) return config;
  config.erase("plugins");
  config.erase("allow_world_writable_plugins");
  return config;
}

}  // namespace

Recipe::Recipe(Host& host, JsonPlace json, const std::filesystem::path& source, std::vector<Constant> stored)
    : host_(&host),
      json_(std::move(json)),
      config_(within_file(source, [&] { return read_config(json_, source); })),
      constant_files_(files_of(config_.constants)) {
  ConstantFiles().read_now(config_.constants);
  for (Constant& constant : config_.constants) constant.file.clear();
  std::ranges::move(stored, std::back_inserter(config_.constants));
  info_ = plan_pipeline(host, config_).info();
  within_file(source, [&] {
    settings().allow_keys({"data", "feed", "parameters", "predict", "optimiser", "metrics"});
    loss();
  });
}

Recipe Recipe::from_file(Host& host, const std::filesystem::path& file) {
  const auto read = [&] { return JsonPlace::parse(File::open(file).read_all(kLargestConfig)); };
  return {host, within_file(file, read), file};
}

Recipe Recipe::from_model(Host& host, std::string_view text, std::vector<Constant> constants,
                          const std::filesystem::path& file) {
  Json config = without_folders(within_file(file, [&] { return parse_json(text); }));
  if (config.contains("constants"))
    fail(ErrorKind::bad_file, "{}: constants: a model holds its own tensors, and may name no other file",
         file.string());
  return {host, JsonPlace(std::move(config)), file, std::move(constants)};
}

const TensorType& Recipe::input_type(const std::string& name, const JsonPlace& place) const {
  const int index = index_of(inputs(), name);
  if (index < 0) place.refuse("the pipeline has no input {}{}", in_quotes(name), suggestion(name, names_of(inputs())));
  return inputs()[index].type;
}

std::string Recipe::value_named(const JsonPlace& place) const {
  std::vector<std::string> values = names_of(inputs());
  for (const NodeConfig& node : config_.nodes) {
    for (const auto& [port, value] : node.outputs) values.push_back(value);
  }
  return values[place.choice(values)];
}

Op Recipe::op_of(size_t node) const {
  return host_->op(info_->nodes[node].op, std::to_string(info_->nodes[node].version.major));
}

Pipeline Recipe::plan(PipelineConfig derived, Device device) const {
  return plan_pipeline(*host_, std::move(derived), device);
}

Pipeline Recipe::pipeline_for(const std::vector<std::string>& values, Device device) const {
  return plan(part_for(config_, values), device);
}

Pipeline Recipe::gradient_pipeline(const std::vector<std::string>& parameters) const {
  PipelineConfig config = config_;
  config.outputs = texts_of(parameters, gradient_name);
  config.outputs.push_back(loss());
  return plan_pipeline(*host_, std::move(config));
}

std::string Recipe::stored_text() const {
  Json config = without_folders(json_.json());
  config.erase("constants");
  for (size_t node = 0; node < info_->nodes.size(); ++node)
    config["nodes"][node].emplace("version", std::to_string(info_->nodes[node].version.major));
  return dump_json(config);
}

}  // namespace opdock

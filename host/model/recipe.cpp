#include "model/recipe.h"

#include <nlohmann/json.hpp>
#include <set>

#include "core/file.h"
#include "core/wording.h"
#include "pipeline/config.h"

namespace opdock {
namespace {

Json without_folders(Json config) {
  if (!config.is_object()) return config;
  config.erase("plugins");
  config.erase("allow_world_writable_plugins");
  return config;
}

}  // namespace

Recipe::Recipe(Host& host, JsonPlace config, std::filesystem::path source)
    : host_(&host),
      config_(std::move(config)),
      source_(std::move(source)),
      info_(host.parse(dump_json(config_.json()), source_).info()) {
  within(source_.string(), [&] {
    settings().allow_keys({"data", "feed", "parameters", "predict", "optimiser", "metrics"});
    loss();
  });
}

Recipe Recipe::from_file(Host& host, const std::filesystem::path& file) {
  const auto read = [&] { return JsonPlace::parse(File::open(file).read_all(kLargestConfig)); };
  return {host, within(file.string(), read), file};
}

Recipe Recipe::from_model(Host& host, std::string_view text, const std::filesystem::path& file) {
  return {host, JsonPlace(without_folders(within(file.string(), [&] { return parse_json(text); }))), file};
}

const TensorType& Recipe::input_type(const std::string& name, const JsonPlace& place) const {
  const int index = index_of(inputs(), name);
  if (index < 0) place.refuse("the pipeline has no input {}{}", in_quotes(name), suggestion(name, names_of(inputs())));
  return inputs()[index].type;
}

std::string Recipe::value_named(const JsonPlace& place) const {
  std::vector<std::string> values = names_of(inputs());
  for (const Json& node : config_.json()["nodes"])
    values.insert(values.end(), node["outputs"].begin(), node["outputs"].end());
  return values[place.choice(values)];
}

Pipeline Recipe::pipeline_for(const std::vector<std::string>& values, Device device) const {
  const Json& whole = config_.json();
  std::set<std::string> needed(values.begin(), values.end());
  const auto is_needed = [&](const Json& node) {
    return std::ranges::any_of(node["outputs"], [&](const Json& value) { return needed.contains(value); });
  };
  for (size_t known = 0; std::exchange(known, needed.size()) != needed.size();) {
    for (const Json& node : whole["nodes"]) {
      if (is_needed(node)) needed.insert(node["inputs"].begin(), node["inputs"].end());
    }
  }
  Json part = whole;
  part.erase("loss");
  part["outputs"] = values;
  part["nodes"].clear();
  std::ranges::copy_if(whole["nodes"], std::back_inserter(part["nodes"]), is_needed);
  for (const PipelineInfo::Port& input : inputs()) {
    if (!needed.contains(input.name)) part["inputs"].erase(input.name);
  }
  return host_->parse(dump_json(part), source_, device);
}

Pipeline Recipe::gradient_pipeline(const std::vector<std::string>& parameters) const {
  std::vector<std::string> outputs = texts_of(parameters, gradient_name);
  outputs.push_back(loss());
  Json config = config_.json();
  config["outputs"] = outputs;
  return host_->parse(dump_json(config), source_);
}

std::string Recipe::stored_text() const {
  Json config = without_folders(config_.json());
  for (size_t node = 0; node < info_->nodes.size(); ++node)
    config["nodes"][node].emplace("version", std::to_string(info_->nodes[node].version.major));
  return dump_json(config);
}

}  // namespace opdock

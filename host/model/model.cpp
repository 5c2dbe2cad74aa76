#include "model/model.h"

#include <fstream>

#include "model/feature_template.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr const char* kFormatKey = "opdock_model_format";
constexpr const char* kPipelineKey = "pipeline";
constexpr std::string_view kConstantsPrefix = "constants/";

bool has_keys_of_format_2(const JsonPlace& place) {
  static const std::set<std::string> kKeys = {"comments", "ends",        "items",     "keys",
                                              "l1",       "label_names", "least_sum", "only_seen"};
  if (place.is_array()) return std::ranges::any_of(place.items(), has_keys_of_format_2);
  if (place.is_string())
    return place.path().find(".templates[") != std::string::npos && is_crfpp_template(place.string());
  return place.is_object() && std::ranges::any_of(place.members(), [](const auto& member) {
           return kKeys.contains(member.first) || has_keys_of_format_2(member.second);
         });
}

int oldest_format_for(const Model& model, const Tensors& tensors) {
  const auto is_new = [](const auto& named) {
    return named.first.starts_with(kConstantsPrefix) || named.first.ends_with("/range");
  };
  const bool is_later = std::ranges::any_of(tensors, is_new) || model.data.format > DataOptions::Format::csv ||
                        has_keys_of_format_2(model.recipe.settings());
  return is_later ? kModelFormat : 1;
}

std::vector<Constant> constants_in(const Tensors& tensors) {
  std::vector<Constant> constants;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(kConstantsPrefix))
      constants.push_back({.name = name.substr(kConstantsPrefix.size()), .value = tensor});
  }
  return constants;
}

Tensor rows_kept(const Tensor& whole, const std::vector<bool>& is_kept) {
  TensorType type = whole.type();
  type.shape[0] = std::ranges::count(is_kept, true);
  Tensor part(type);
  const size_t row_bytes = whole.bytes() / is_kept.size();
  char* to = static_cast<char*>(part.data());
  for (size_t row = 0; row < is_kept.size(); ++row) {
    if (is_kept[row]) to = std::copy_n(static_cast<const char*>(whole.data()) + row * row_bytes, row_bytes, to);
  }
  return part;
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
      feeds(within_file(recipe.source(), [&] { return Feeds(recipe, data); })) {
  data.label = feeds.label().column();
  data.label_marks_spans = feeds.label().kind() == Label::Kind::spans;
  data.needs_columns = feeds.needs_columns();
  for (const ColumnUse& use : feeds.columns()) data.place_if_numbered(use.name);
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
  try {
    return read_safetensors(file);
  } catch (const Error& error) {
    std::string magic(4, ' ');
    if (error.kind() == ErrorKind::bad_file && std::filesystem::is_regular_file(file))
      std::ifstream(file).read(magic.data(), 4);
    if (magic != "lCRF") throw;
    fail(ErrorKind::bad_file, "{}: it is a model of CRFsuite, which opdock does not read; train it again",
         file.string());
  }
}

Model Model::from(Host& host, Safetensors content, const std::filesystem::path& file) {
  const std::string text = within_file(file, [&] { return pipeline_text_in(content.metadata); });
  Model model(Recipe::from_model(host, text, constants_in(content.tensors), file));
  within_file(file, [&] {
    model.feeds.restore(content.tensors);
    for (Parameter& parameter : model.parameters) parameter.restore(content.tensors, model.feeds);
  });
  return model;
}

void Model::save(const std::filesystem::path& file) const {
  Safetensors content{{}, {{kPipelineKey, recipe.stored_text()}}};
  for (const Constant& constant : recipe.config().constants)
    content.tensors[std::string(kConstantsPrefix) + constant.name] = constant.value;
  feeds.save(content.tensors);
  for (const Parameter& parameter : parameters) parameter.save(content.tensors);
  content.metadata[kFormatKey] = std::to_string(oldest_format_for(*this, content.tensors));
  write_safetensors(file, content);
}

void Model::forget_unused_features() {
  for (const std::string& input : feeds.sized_inputs()) {
    std::vector<Parameter*> users;
    for (Parameter& parameter : parameters) {
      if (std::ranges::count(parameter.shape, input, &Parameter::Extent::input) > 0) users.push_back(&parameter);
    }
    const auto allows = [&](const Parameter* user) {
      return user->rows_by == input && user->may_have_zeros() &&
             std::ranges::count(user->shape, input, &Parameter::Extent::input) == 1;
    };
    const int64_t features = feeds.size_of(input);
    if (users.empty() || features == 0 || !std::ranges::all_of(users, allows)) continue;
    std::vector<bool> is_used(features);
    for (const Parameter* user : users) {
      const std::vector<double> weights = user->value.to_doubles();
      for (size_t at = 0; at < weights.size(); ++at) {
        if (weights[at] != 0) is_used[at / (weights.size() / features)] = true;
      }
    }
    feeds.keep(input, is_used);
    for (Parameter* user : users) user->value = rows_kept(user->value, is_used);
  }
}

DataOptions Model::reading(const std::string& encoding, bool needs_label) const {
  DataOptions options = data;
  options.encoding = encoding;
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

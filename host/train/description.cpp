#include "train/description.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace opdock {
namespace {

struct Weight {
  const Parameter* parameter;
  int64_t position;
  double value;
};

template <class Chosen>
std::vector<Weight> strongest_in(const Model& model, int64_t count, const Chosen& is_chosen) {
  std::vector<Weight> all;
  for (const Parameter& parameter : model.parameters) {
    const std::vector<double> values =
        count > 0 && is_chosen(parameter) ? parameter.value.to_doubles() : std::vector<double>();
    for (int64_t at = 0; at < std::ssize(values); ++at) {
      if (std::abs(values[at]) > 0) all.push_back({&parameter, at, values[at]});
    }
  }
  const auto end = all.begin() + std::clamp<int64_t>(count, 0, std::ssize(all));
  std::ranges::partial_sort(all, end, {}, [](const Weight& each) {
    return std::tuple(-std::abs(each.value), each.parameter, each.position);
  });
  all.erase(end, all.end());
  return all;
}

int64_t nonzeros_in(const Parameter& parameter) {
  return parameter.value.size() - std::ranges::count(parameter.value.to_doubles(), 0);
}

Json weights_json(const std::vector<NamedWeight>& weights, const char* from, const char* to) {
  const auto or_null = [](const std::string& name) { return name.empty() ? Json() : Json(name); };
  Json list = Json::array();
  for (const NamedWeight& each : weights)
    list.push_back(
        {{"parameter", each.parameter}, {from, or_null(each.from)}, {to, or_null(each.to)}, {"weight", each.value}});
  return list;
}

std::string some_of(std::vector<std::string> names) {
  constexpr size_t kMostShown = 50;
  const size_t count = names.size();
  names.resize(std::min(count, kMostShown));
  if (count > kMostShown) names.push_back(fmt::format("{} more", count - kMostShown));
  return on_one_line(listed(names));
}

}  // namespace

std::vector<NamedWeight> strongest_features(const Model& model, int64_t count) {
  const std::vector<std::string>& classes = model.feeds.label().classes();
  std::vector<NamedWeight> named;
  for (const auto& [parameter, at, value] :
       strongest_in(model, count, [](const Parameter& each) { return !each.features.empty(); })) {
    const int64_t width = parameter->value.size() / parameter->value.shape()[0];
    // Of two classes, one output is the second's.
    std::string output = width > 1 ? std::to_string(at % width) : classes.size() == 2 ? classes[1] : "";
    if (parameter->is_by_class) output = classes[at % width];
    named.push_back(
        {parameter->name, model.feeds.features_of(parameter->features)->name_of(at / width), output, value});
  }
  return named;
}

std::vector<NamedWeight> strongest_transitions(const Model& model, int64_t count) {
  const std::vector<std::string>& classes = model.feeds.label().classes();
  std::vector<NamedWeight> named;
  for (const auto& [parameter, at, value] : strongest_in(model, count, std::mem_fn(&Parameter::is_transitions))) {
    const int64_t row = at / std::ssize(classes);
    const std::string& column = classes[at % classes.size()];
    named.push_back({parameter->name,
                     row == 0   ? ""
                     : row == 1 ? column
                                : classes[row - 2],
                     row == 1 ? "" : column, value});
  }
  return named;
}

std::string description_json(const Model& model, int64_t strongest) {
  const Label& label = model.feeds.label();
  Json json = {{"data_format", model.recipe.settings()["data"]["format"].string()},
               {"columns", Json::array()},
               {"reads_items", model.feeds.reads_items()},
               {"label", label.column()},
               {"predicts", label.kind_name()},
               {"classes", label.classes()},
               {"features", weights_json(strongest_features(model, strongest), "feature", "class")},
               {"transitions", weights_json(strongest_transitions(model, strongest), "from", "to")}};
  for (const ColumnUse& column : model.feeds.columns())
    json["columns"].push_back({{"name", column.name}, {"is_number", column.is_number}});
  for (const Parameter& parameter : model.parameters)
    json["parameters"][parameter.name] = {{"shape", parameter.value.shape()}, {"nonzero", nonzeros_in(parameter)}};
  return dump_json(json, 2);
}

std::string description_text(const Model& model, int64_t strongest) {
  const Label& label = model.feeds.label();
  const std::vector<std::string> columns = names_of(model.feeds.columns());
  std::string text =
      fmt::format("Reads     {}, from {} files\nPredicts  {}", columns.empty() ? "numbered features" : some_of(columns),
                  model.recipe.settings()["data"]["format"].string(), on_one_line(label.column()));
  text += label.classes().empty() ? ", a number\n" : fmt::format(", among {}\n", some_of(label.classes()));
  text += "\nParameters\n";
  for (const Parameter& parameter : model.parameters) {
    text += fmt::format("  {} {}, with {} weights that are not 0\n", parameter.name, text_of(parameter.value.shape()),
                        nonzeros_in(parameter));
  }
  const std::vector<NamedWeight> features = strongest_features(model, strongest);
  if (!features.empty()) text += "\nStrongest features\n";
  for (const NamedWeight& each : features)
    text += on_one_line(fmt::format("  {:>10.4g}  {:<{}}{}", each.value, each.to.empty() ? "" : each.to + ' ',
                                    each.to.empty() ? 0 : 12, each.from)) +
            '\n';
  const std::vector<NamedWeight> moves = strongest_transitions(model, strongest);
  if (!moves.empty()) text += "\nStrongest transitions\n";
  for (const NamedWeight& each : moves) {
    text += on_one_line(fmt::format("  {:>10.4g}  {} -> {}", each.value, each.from.empty() ? "(start)" : each.from,
                                    each.to.empty() ? "(end)" : each.to)) +
            '\n';
  }
  return text;
}

}  // namespace opdock

#include "model/data_options.h"

#include "model/table.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr std::string_view kNumbered = "column";

}  // namespace

DataOptions::DataOptions(const JsonPlace& place)
    : format(static_cast<Format>(place["format"].choice({"conll", "conllu", "svmlight", "csv", "jsonl", "crfsuite"}))) {
  switch (format) {
    case Format::conll: place.allow_keys({"format", "columns", "comments", "keys", "label_names"}); break;
    case Format::conllu: place.allow_keys({"format", "keys", "label_names"}); break;
    case Format::svmlight: place.allow_keys({"format", "missing"}); break;
    case Format::csv:
    case Format::jsonl: place.allow_keys({"format", "group", "missing", "keys", "label_names"}); break;
    case Format::crfsuite: place.allow_keys({"format"}); break;
  }
  if (const auto named = place.find("group")) group = named->string();
  if (const auto texts = place.find("missing")) missing = texts->strings();
  if (const auto flag = place.find("comments")) has_comments = flag->boolean();
  if (const auto names = place.find("label_names")) label_names = names->strings();
  if (const auto named = place.find("keys")) {
    for (const auto& [column, key] : named->members()) keys[column] = key.string();
  }
  if (format != Format::conll) return;
  for (const auto& [name, position] : place["columns"].members())
    positions[name] = static_cast<int>(position.integer(-kMostColumns, kMostColumns));
}

std::string DataOptions::numbered(int position) { return fmt::format("{}{}", kNumbered, position); }

std::string DataOptions::name_at(int position) const {
  const auto named = std::ranges::find(positions, position, [](const auto& column) { return column.second; });
  return named != positions.end() ? named->first : numbered(position);
}

void DataOptions::place_if_numbered(const std::string& name) {
  if (format != Format::conll || !name.starts_with(kNumbered)) return;
  if (const auto position = feature_number_in(std::string_view(name).substr(kNumbered.size())))
    positions.emplace(name, *position);
}

}  // namespace opdock

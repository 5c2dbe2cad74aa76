#include "model/data_options.h"

#include "model/table.h"

namespace opdock {

DataOptions::DataOptions(const JsonPlace& place)
    : format(static_cast<Format>(place["format"].choice({"conll", "conllu", "svmlight", "csv"}))) {
  switch (format) {
    case Format::conll: place.allow_keys({"format", "columns"}); break;
    case Format::conllu: place.allow_keys({"format"}); break;
    case Format::svmlight: place.allow_keys({"format", "missing"}); break;
    case Format::csv: place.allow_keys({"format", "group", "missing"}); break;
  }
  if (const auto named = place.find("group")) group = named->string();
  if (const auto texts = place.find("missing")) missing = texts->strings();
  if (format != Format::conll) return;
  for (const auto& [name, position] : place["columns"].members())
    positions[name] = static_cast<int>(position.integer(-kMostColumns, kMostColumns));
}

}  // namespace opdock

#include "model/column_predictor.h"

#include <cmath>

#include "core/wording.h"
#include "model/text.h"

namespace opdock {
namespace {

std::vector<int64_t> checked_offsets(std::span<const int64_t> offsets, int64_t rows) {
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != rows ||
      std::ranges::adjacent_find(offsets, std::greater_equal()) != offsets.end())
    fail("offsets must start at 0, rise at each step, and end at the number of rows, which is {}", rows);
  return {offsets.begin(), offsets.end()};
}

}  // namespace

ColumnPredictor::ColumnPredictor(Model model, Device device)
    : model_(std::move(model)),
      gives_probabilities_(Predictor::offers_probabilities(model_)),
      predictor_(model_, gives_probabilities_, device) {
  for (const ColumnUse& column : columns()) folded_names_.insert(folded(column.name));
}

// In SVMlight any number names a feature, and a row may have only those that training never saw.
bool ColumnPredictor::reads(std::string_view column) const {
  return folded_names_.contains(folded(column)) || (!needs_every_column() && number_in(column));
}

bool ColumnPredictor::takes_offsets() const {
  using enum DataOptions::Format;
  const DataOptions& data = model_.data;
  return model_.feeds.needs_groups() || !data.group.empty() || data.format == conll || data.format == conllu;
}

// The table only points to the text.
Table ColumnPredictor::table_of(const std::vector<TextColumn>& given) const {
  if (given.empty()) fail("it has no columns that the model reads; those are {}", listed(names_of(columns())));
  Table table;
  table.names = names_of(given);
  table.place_name = "row";
  table.missing = model_.data.missing;
  table.omits_zeros = !needs_every_column();
  const size_t rows = given[0].cells.size();
  for (const TextColumn& column : given) {
    if (column.cells.size() == rows) continue;
    fail("{} has {} rows, but {} has {}", in_quotes(column.name), column.cells.size(), in_quotes(given[0].name), rows);
  }
  std::vector<std::string_view> cells(given.size());
  for (size_t row = 0; row < rows; ++row) {
    std::ranges::transform(given, cells.begin(),
                           [&](const auto& column) { return std::string_view(column.cells[row]); });
    table.add_row(static_cast<int64_t>(row), cells);
  }
  return table;
}

const SpanPredictor& ColumnPredictor::span_predictor() const {
  const std::lock_guard lock(planning_spans_);
  return span_predictor_ ? *span_predictor_ : span_predictor_.emplace(model_, pipeline().info()->device);
}

RowAnswers ColumnPredictor::predict(const std::vector<TextColumn>& columns,
                                    std::optional<std::span<const int64_t>> offsets, Session& session,
                                    Session* for_spans) const {
  Table table;
  const Examples examples = within("the request", [&] {
    table = table_of(columns);
    if (takes_offsets())
      table.offsets = offsets ? checked_offsets(*offsets, table.rows()) : std::vector<int64_t>{0, table.rows()};
    return blaming(ErrorKind::bad_data, [&] { return model_.feeds.encode(table); });
  });
  Predictions made = predictor_.predict(examples, session);
  if (gives_numbers()) return {std::move(made.values), {}, {}};
  RowAnswers answers{{}, model_.feeds.label().texts_for(made.values, table.offsets), std::move(made.probabilities)};
  if (for_spans) answers.spans = span_predictor().predict(examples, made, *for_spans);
  return answers;
}

std::vector<std::string> cells_of(std::span<const double> numbers) {
  return texts_of(numbers, [](double value) { return std::isnan(value) ? "" : fmt::format("{}", value); });
}

}  // namespace opdock

#include "model/column_predictor.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/wording.h"
#include "model/given_table.h"
#include "model/text.h"

namespace opdock {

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
  return model_.feeds.needs_groups() || !model_.data.group.empty() || model_.data.has_sentences();
}

const SpanPredictor& ColumnPredictor::span_predictor() const {
  const std::lock_guard lock(planning_spans_);
  return span_predictor_ ? *span_predictor_ : span_predictor_.emplace(model_, pipeline().info()->device);
}

RowAnswers ColumnPredictor::predict(const std::vector<TextColumn>& columns,
                                    std::optional<std::span<const int64_t>> offsets, Session& session,
                                    Session* for_spans) const {
  Table table;
  Examples examples = within("the request", [&] {
    if (columns.empty())
      fail("it has no columns that the model reads; those are {}", listed(names_of(this->columns())));
    table = table_of(columns);
    apply_options(table, model_.data);
    if (takes_offsets())
      table.offsets = offsets ? checked_offsets(*offsets, table.rows()) : std::vector<int64_t>{0, table.rows()};
    return blaming(ErrorKind::bad_data, [&] { return model_.feeds.encode(table); });
  });
  Predictions made = predictor_.predict(examples, session);
  RowAnswers answers;
  // A few sparse rows say nothing of how their features are numbered.
  if (needs_every_column()) answers.warning = fmt::format("{}", fmt::join(model_.feeds.doubts(table, examples), ". "));
  if (gives_numbers()) {
    answers.numbers = std::move(made.values);
    return answers;
  }
  answers.labels = model_.feeds.label().texts_for(made.values, table.offsets);
  answers.probabilities = std::move(made.probabilities);
  if (for_spans) answers.spans = span_predictor().predict(examples, made, *for_spans);
  return answers;
}

std::vector<std::string> cells_of(std::span<const double> numbers) {
  return texts_of(numbers, [](double value) { return std::isnan(value) ? "" : fmt::format("{}", value); });
}

}  // namespace opdock

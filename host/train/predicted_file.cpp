#include "train/predicted_file.h"

#include <fmt/ranges.h>

#include "core/wording.h"
#include "data/data_file.h"
#include "model/span_predictor.h"
#include "model/text.h"

namespace opdock {
namespace {

bool has_labels(const Table& table, const Label& label) {
  const std::optional<int> column = table.find(label.column());
  for (int64_t row = 0; column && row < table.rows(); ++row) {
    if (!table.is_empty(trimmed(table.cell(row, *column)))) return true;
  }
  return false;
}

// A sentence's tokens are from the first column that the model reads.
std::string span_lines(const SpanPredictor& predictor, const Model& model, const Table& table, const Examples& examples,
                       const Predictions& predictions) {
  Session session(predictor.pipeline());
  int column = kMostColumns;
  for (const ColumnUse& use : model.feeds.columns()) column = std::min(column, table.find(use.name).value_or(column));
  std::string lines;
  int64_t sentence = 0;
  for (const std::vector<PredictedSpan>& spans : predictor.predict(examples, predictions, session)) {
    const int64_t first = examples.first_row(sentence++);
    std::vector<std::string> tokens;
    for (int64_t row = first; row < examples.first_row(sentence) && column < kMostColumns; ++row)
      tokens.push_back(json_string(table.cell(row, column)));
    lines += fmt::format(R"({{"line": {}, "tokens": [{}], "spans": {}}})", table.places[first], fmt::join(tokens, ", "),
                         json_of(spans)) +
             '\n';
  }
  return lines;
}

}  // namespace

PredictedFile predict_file(const Model& model, const std::filesystem::path& file, const std::string& encoding,
                           PredictionForm form) {
  const bool with_probabilities = form == PredictionForm::probabilities;
  std::optional<SpanPredictor> spans;
  if (form == PredictionForm::spans) spans.emplace(model);
  const Scorer scorer(model);
  const Predictor predictor(model, with_probabilities || scorer.needs_probabilities());
  const Label& label = model.feeds.label();
  return within_file(file, [&] {
    const std::unique_ptr<DataFile> data = DataFile::read(file, model.reading(encoding, /*needs_label=*/false));
    Examples examples = model.feeds.encode(data->table());
    PredictedFile predicted;
    try {
      if (has_labels(data->table(), label)) examples.gold = label.read(data->table(), examples.counts);
    } catch (const Error& error) {
      predicted.warnings.push_back(fmt::format("{} is not scored: {}", file.string(), error.what()));
    }
    for (const std::string& doubt : model.feeds.doubts(data->table(), examples))
      predicted.warnings.push_back(fmt::format("{}: {}", file.string(), doubt));
    if (!spans && !data->file().survives_writing()) {
      predicted.warnings.push_back(fmt::format("{}: its text comes back whole, but {} writes some of it as other bytes",
                                               file.string(), encoding));
    }
    const Predictions predictions = predictor.predict(examples);
    Additions additions{label.texts_for(predictions.values, examples.offsets), {}};
    if (with_probabilities)
      additions.probabilities =
          texts_of(predictions.probabilities, [](double each) { return fmt::format("{:.6g}", each); });
    predicted.bytes = spans ? span_lines(*spans, model, data->table(), examples, predictions)
                            : data->bytes_with(additions, examples.counts);
    predicted.score = scorer.score(examples, predictions);
    return predicted;
  });
}

}  // namespace opdock

#include "train/predicted_file.h"

#include "data/data_file.h"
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

}  // namespace

PredictedFile predict_file(const Model& model, const std::filesystem::path& file, const std::string& encoding,
                           bool with_probabilities) {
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
    if (examples.gold && !examples.gold->warning.empty())
      predicted.warnings.push_back(fmt::format("{}: {}", file.string(), examples.gold->warning));
    for (const std::string& doubt : model.feeds.doubts(data->table(), examples))
      predicted.warnings.push_back(fmt::format("{}: {}", file.string(), doubt));
    if (!data->file().survives_writing()) {
      predicted.warnings.push_back(fmt::format("{}: its text comes back whole, but {} writes some of it as other bytes",
                                               file.string(), encoding));
    }
    const Predictions predictions = predictor.predict(examples);
    Additions additions{label.texts_for(predictions.values, examples.offsets), {}};
    if (with_probabilities)
      additions.probabilities =
          texts_of(predictions.probabilities, [](double each) { return fmt::format("{:.6g}", each); });
    predicted.bytes = data->bytes_with(additions, examples.counts);
    predicted.score = scorer.score(examples, predictions);
    return predicted;
  });
}

}  // namespace opdock

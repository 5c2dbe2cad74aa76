// A data file in each format, which is either learnt from or predicted and written back.
#include "data/data_file.h"
#include "fuzzing.h"
#include "train/predicted_file.h"

namespace opdock::fuzzing {
namespace {

std::vector<Model> loaded_models() {
  std::vector<Model> models;
  for (const StoredModel& stored : stored_models()) models.push_back(Model::load(host(), stored.model));
  return models;
}

}  // namespace

void try_input(std::string_view bytes) {
  static const std::vector<Model> models = loaded_models();
  const Model& model = models[take_choice(bytes, models.size())];
  const size_t use = take_choice(bytes, 4);
  const MemoryFile file(bytes);
  if (use == 0) {
    Model fresh(model.recipe);
    fresh.feeds.learn(DataFile::read(file.path(), fresh.reading("UTF-8", /*needs_label=*/true))->table());
    return;
  }
  constexpr const char* kEncodings[] = {"UTF-8", "latin1", "UTF-16"};
  predict_file(model, file.path(), kEncodings[use - 1],
               Predictor::offers_probabilities(model) ? PredictionForm::probabilities : PredictionForm::values);
}

}  // namespace opdock::fuzzing

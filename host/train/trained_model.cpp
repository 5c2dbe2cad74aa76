#include <opdock/training.h>

#include <chrono>
#include <mutex>

#include "model/given_table.h"
#include "model/span_predictor.h"
#include "train/description.h"
#include "train/trainer.h"

namespace opdock {

struct TrainedModel::State {
  explicit State(Model given) : model(std::move(given)) {}

  // Each is planned at its first use, so that a model needs only the plugins of what it is asked for.
  template <class Planned, class... Arguments>
  const Planned& planned(std::optional<Planned>& place, Arguments... arguments) {
    const std::lock_guard lock(planning);
    return place ? *place : place.emplace(model, arguments...);
  }

  Model model;
  std::string report;
  std::mutex planning;
  std::optional<Predictor> of_values;
  std::optional<Predictor> of_marginals;
  std::optional<SpanPredictor> of_spans;
};

TrainedModel TrainedModel::load(Host& host, const std::filesystem::path& file) {
  const auto state = std::make_shared<State>(Model::load(host, file));
  state->planned(state->of_values, false);
  return TrainedModel(state);
}

TrainedModel TrainedModel::train(Host& host, const Training& training) {
  const auto start = std::chrono::steady_clock::now();
  const auto state = std::make_shared<State>(Model(recipe_for(host, training)));
  Report report = Trainer(state->model, training).run(training.observe);
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  state->report = json_of(report);
  return TrainedModel(state);
}

void TrainedModel::save(const std::filesystem::path& file) const { state_->model.save(file); }

const std::string& TrainedModel::report() const { return state_->report; }

std::string TrainedModel::describe(int64_t strongest) const { return description_json(state_->model, strongest); }

std::vector<NamedWeight> TrainedModel::feature_weights() const { return strongest_features(state_->model, INT64_MAX); }

std::vector<NamedWeight> TrainedModel::transition_weights() const {
  return strongest_transitions(state_->model, INT64_MAX);
}

PredictedRows TrainedModel::predict(const Rows& rows, Extra extra) const {
  State& state = *state_;
  const Model& model = state.model;
  const Label& label = model.feeds.label();
  const bool wants_marginals = extra == Extra::marginals;
  const Predictor& predictor = state.planned(wants_marginals ? state.of_marginals : state.of_values, wants_marginals);
  const SpanPredictor* const spans = extra == Extra::spans ? &state.planned(state.of_spans) : nullptr;

  PredictedRows predicted;
  const Examples examples = within("the data", [&] {
    return blaming(ErrorKind::bad_data, [&] {
      DataOptions options = model.reading("", /*needs_label=*/false);
      Table table = table_of(rows, options);
      if (table.offsets.empty() && table.omits_zeros && model.feeds.needs_groups()) table.offsets = {0, table.rows()};
      Examples encoded = model.feeds.encode(table);
      predicted.warnings = model.feeds.doubts(table, encoded);
      return encoded;
    });
  });
  Predictions made = predictor.predict(examples, wants_marginals);
  if (spans) {
    Session session(spans->pipeline());
    predicted.spans = spans->predict(examples, made, session);
  }
  predicted.marginals = std::move(made.marginals);
  if (label.kind() == Label::Kind::number) {
    predicted.numbers = std::move(made.values);
  } else {
    predicted.labels = label.texts_for(made.values, examples.offsets);
  }
  return predicted;
}

}  // namespace opdock

#include "train/trainer.h"

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <chrono>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "data/data_file.h"
#include "model/given_table.h"
#include "model/training_config.h"
#include "train/elements.h"
#include "train/free_elements.h"

namespace opdock {
namespace {

constexpr int64_t kTrialUnits = 16;

// The parameters that scored best on the dev split.
class BestSoFar {
 public:
  explicit BestSoFar(const std::vector<Parameter>& parameters) : parameters_(parameters) {}

  int64_t step() const { return step_; }
  int64_t last_gain() const { return last_gain_; }

  // Of equal scores the later one is kept, since its objective is lower.
  void offer(int64_t step, double merit) {
    if (merit < merit_) return;
    if (merit > std::exchange(merit_, merit)) last_gain_ = step;
    step_ = step;
    values_.clear();
    for (const Parameter& parameter : parameters_) values_.push_back(parameter.value.clone());
  }

  void restore() const {
    for (size_t index = 0; index < values_.size(); ++index)
      std::memcpy(parameters_[index].value.data(), values_[index].data(), values_[index].bytes());
  }

 private:
  const std::vector<Parameter>& parameters_;
  std::vector<Tensor> values_;
  double merit_ = -HUGE_VAL;
  int64_t step_ = 0;
  int64_t last_gain_ = 0;
};

// The first few units, with their gold.
Examples trial_of(const Examples& examples) {
  std::vector<int64_t> units = examples.all_units();
  units.resize(std::min(examples.units(), kTrialUnits));
  Examples trial = examples.batch(units);
  trial.gold = {{examples.gold->values.begin(), examples.gold->values.begin() + trial.rows}, examples.gold->classes};
  return trial;
}

// Steps that are short enough for such a feature barely move the others' weights, which looks like convergence.
std::string doubt_about_scale(const Feeds& feeds, const Examples& examples) {
  constexpr double kLargestSafe = 1e4;
  for (const std::string& input : feeds.sized_inputs()) {
    const Features* const features = feeds.features_of(input);
    if (!features || features->form() == Features::Form::ids) continue;
    const auto sparse = examples.sparse_inputs.find(input);
    const bool is_sparse = sparse != examples.sparse_inputs.end();
    const Tensor& given = is_sparse ? sparse->second.values : examples.inputs.at(input);
    if (given.dtype() != DType::float32 && given.dtype() != DType::float64) continue;
    std::string doubt;
    visit_elements(given, [&](const auto& values) {
      Eigen::Index at = 0;
      if (values.size() == 0 || values.abs().maxCoeff(&at) <= kLargestSafe) return;
      const int64_t feature = is_sparse ? sparse->second.ids.elements<int32_t>()[at] : at % features->size();
      doubt = fmt::format(
          "the feature {} reaches {:g}, so training may stall far from the optimum; scale it down, or standardise",
          in_quotes(features->name_of(feature)), values[at]);
    });
    if (!doubt.empty()) return doubt;
  }
  return {};
}

std::string title_of(const std::string& name, const Split& split) {
  const auto* const file = std::get_if<std::filesystem::path>(&split);
  return file ? file->string() : fmt::format("the {} data", name);
}

}  // namespace

Recipe recipe_for(Host& host, const Training& training) {
  const bool is_text = !training.config_text.empty();
  const std::filesystem::path source = is_text ? training.config : find_training_config(training.config, host.home());
  Json config =
      is_text ? within_file(source, [&] { return parse_json(training.config_text); }) : read_training_config(source);
  for (const auto& [key, value] : training.settings)
    change_setting(config, key,
                   Json::accept(value) ? within(key, [&, &text = value] { return parse_json(text); }) : Json(value));
  read_template_files(config, {});
  return Recipe::from_json(host, std::move(config), source);
}

Trainer::Trainer(Model& model, const Training& training)
    : model_(model),
      options_(
          within_file(model.recipe.source(), [&] { return OptimiserOptions(model.recipe.settings()["optimiser"]); })),
      scorer_(model),
      predictor_(model, scorer_.needs_probabilities()),
      warn_(training.warn ? training.warn : [](const std::string& /*warning*/) {}) {
  const auto fitted = training.splits.find(std::string(kTrainSplit));
  if (fitted == training.splits.end()) fail(R"(one split must be named "{}")", kTrainSplit);
  read_split(fitted->first, fitted->second, training.encoding);
  for (const auto& [name, split] : training.splits) {
    if (name != kTrainSplit) read_split(name, split, training.encoding);
  }
  if (const std::string doubt = doubt_about_scale(model.feeds, splits_.at(fitted->first)); !doubt.empty()) warn_(doubt);
  start_parameters();
  for (auto& [name, examples] : splits_) {
    for (auto& [input, rows] : examples.sparse_inputs) rows = rows.without_zeros();
    const Examples trial = trial_of(examples);
    const Predictions predictions = predictor_.predict(trial);
    within(title_of(name, training.splits.at(name)), [&] { scorer_.score(trial, predictions); });
  }
}

void Trainer::read_split(const std::string& name, const Split& split, const std::string& encoding) {
  const DataOptions options = model_.reading(encoding, /*needs_label=*/true);
  const std::string title = title_of(name, split);
  if (const Rows* const rows = std::get_if<Rows>(&split)) {
    within(title, [&] { blaming(ErrorKind::bad_data, [&] { encode_split(name, table_of(*rows, options), title); }); });
  } else {
    within_file(title, [&] { encode_split(name, DataFile::read(title, options)->table(), title); });
  }
}

void Trainer::encode_split(const std::string& name, const Table& table, const std::string& title) {
  Examples& examples = splits_[name];
  examples = name == kTrainSplit ? model_.feeds.learn(table) : model_.feeds.encode(table);
  if (!examples.gold) examples.gold = model_.feeds.label().read(table, examples.counts);
  for (const std::string& doubt : model_.feeds.doubts(table, examples)) warn_(fmt::format("{}: {}", title, doubt));
}

void Trainer::start_parameters() {
  boost::random::mt19937_64 random(options_.seed);
  for (Parameter& parameter : model_.parameters) {
    const TensorType type = parameter.type(model_.feeds);
    within(fmt::format("{}: train.parameters.{}", model_.recipe.source().string(), parameter.name), [&] {
      if (type.size() > kLargestParameter)
        fail(ErrorKind::limit, "its shape is {}, and the limit is {} elements", text_of(type.shape), kLargestParameter);
    });
    parameter.value = Tensor::filled(type, 0);
    parameter.is_free = free_elements(parameter, splits_.find(kTrainSplit)->second);
    if (parameter.deviation == 0) continue;
    const Tensor values({DType::float64, type.shape});
    boost::random::normal_distribution<double> normal(0, parameter.deviation);
    std::ranges::generate(values.elements<double>(), [&] { return normal(random); });
    for (size_t at = 0; at < parameter.is_free.size(); ++at) {
      if (!parameter.is_free[at]) values.elements<double>()[at] = 0;
    }
    parameter.value = values.as(type.dtype);
  }
}

void Trainer::optimise(Objective& objective, const std::function<bool(const TrainingProgress&)>& observe,
                       Report& report) {
  const Examples& examples = splits_.find(kTrainSplit)->second;
  const auto dev = splits_.find(kDevSplit);
  const std::unique_ptr<Optimiser> optimiser =
      (options_.method == OptimiserOptions::Method::lbfgs ? lbfgs : adagrad)(objective, examples, options_);
  BestSoFar best(model_.parameters);
  TrainingProgress progress{options_.step_name(), options_.steps};
  const Pulse pulse = [&](double share) {
    progress.share_of_next = share;
    if (observe && !observe(progress)) report.ending = TrainingEnd::interrupted;
    return report.ending != TrainingEnd::interrupted;
  };
  while (progress.steps < options_.steps && report.ending == TrainingEnd::finished) {
    const std::optional<double> value = optimiser->step(pulse);
    if (!value) {
      if (report.ending == TrainingEnd::finished) report.ending = TrainingEnd::converged;
      break;
    }
    progress.objective = *value;
    ++progress.steps;
    if (dev != splits_.end()) {
      const Score on_dev = score(dev->second);
      progress.dev_metric = on_dev.metrics[0];
      best.offer(progress.steps, scorer_.merit(on_dev));
      if (progress.steps - best.last_gain() >= options_.patience) report.ending = TrainingEnd::stopped_early;
    }
    pulse(0);
  }
  if (report.ending == TrainingEnd::interrupted && progress.steps == 0)
    fail("interrupted before the first step, so no model was written");
  if (report.ending == TrainingEnd::finished && !optimiser->has_converged()) {
    warn_(
        fmt::format("it stopped at the limit of {} iterations, before it had converged; more would lower the objective",
                    options_.steps));
  }
  best.restore();
  report.steps = progress.steps;
  report.kept_step = dev == splits_.end() ? progress.steps : best.step();
}

Report Trainer::fit(const std::function<bool(const TrainingProgress&)>& observe) {
  const Examples& examples = splits_.find(kTrainSplit)->second;
  Objective objective(model_);
  objective.require_additive(trial_of(examples));
  Report report{.step_name = options_.step_name()};
  const auto start = std::chrono::steady_clock::now();
  optimise(objective, observe, report);
  report.optimiser_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.objective = objective.value(examples);
  return report;
}

Report Trainer::run(const std::function<bool(const TrainingProgress&)>& observe) {
  Report report = fit(observe);
  for (const auto& [name, split] : splits_) report.scores[name] = score(split);
  model_.forget_unused_features();
  return report;
}

}  // namespace opdock

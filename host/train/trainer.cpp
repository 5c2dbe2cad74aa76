#include "train/trainer.h"

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <chrono>
#include <cmath>
#include <cstring>

#include "data/data_file.h"

namespace opdock {
namespace {

constexpr int64_t kTrialUnits = 16;
constexpr int64_t kLargestParameter = int64_t{1} << 30;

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

}  // namespace

Trainer::Trainer(Model& model, const std::map<std::string, std::filesystem::path>& files, const std::string& encoding,
                 std::optional<uint64_t> seed)
    : model_(model),
      options_(
          within_file(model.recipe.source(), [&] { return OptimiserOptions(model.recipe.settings()["optimiser"]); })),
      scorer_(model),
      predictor_(model, scorer_.needs_probabilities()) {
  options_.seed = seed.value_or(options_.seed);
  read_split(std::string(kTrainSplit), files.at(std::string(kTrainSplit)), encoding);
  for (const auto& [split, file] : files) {
    if (split != kTrainSplit) read_split(split, file, encoding);
  }
  start_parameters();
  for (const auto& [split, examples] : splits_) {
    const Examples trial = trial_of(examples);
    const Predictions predictions = predictor_.predict(trial);
    within(files.at(split).string(), [&] { scorer_.score(trial, predictions); });
  }
}

void Trainer::read_split(const std::string& split, const std::filesystem::path& file, const std::string& encoding) {
  within_file(file, [&] {
    const std::unique_ptr<DataFile> data = DataFile::read(file, model_.reading(encoding, /*needs_label=*/true));
    Examples& examples = splits_[split];
    examples = split == kTrainSplit ? model_.feeds.learn(data->table()) : model_.feeds.encode(data->table());
    if (!examples.gold) examples.gold = model_.feeds.label().read(data->table(), examples.counts);
    if (!examples.gold->warning.empty()) warnings_.push_back(file.string() + ": " + examples.gold->warning);
    for (const std::string& doubt : model_.feeds.doubts(data->table(), examples))
      warnings_.push_back(file.string() + ": " + doubt);
  });
}

void Trainer::start_parameters() {
  boost::random::mt19937_64 random(options_.seed);
  for (Parameter& parameter : model_.parameters) {
    const TensorType type = parameter.type(model_.feeds);
    within(fmt::format("{}: train.parameters.{}", model_.recipe.source().string(), parameter.name), [&] {
      if (type.size() > kLargestParameter)
        fail(ErrorKind::limit, "its shape is {}, and the limit is {} elements", text_of(type.shape), kLargestParameter);
    });
    if (parameter.deviation == 0) {
      parameter.value = Tensor::filled(type, 0);
      continue;
    }
    const Tensor values({DType::float64, type.shape});
    boost::random::normal_distribution<double> normal(0, parameter.deviation);
    std::ranges::generate(values.elements<double>(), [&] { return normal(random); });
    parameter.value = values.as(type.dtype);
  }
}

void Trainer::optimise(Objective& objective, const std::function<bool(const Progress&)>& observe, Report& report) {
  const Examples& examples = splits_.find(kTrainSplit)->second;
  const auto dev = splits_.find(kDevSplit);
  const std::unique_ptr<Optimiser> optimiser =
      (options_.method == OptimiserOptions::Method::lbfgs ? lbfgs : adagrad)(objective, examples, options_);
  BestSoFar best(model_.parameters);
  Progress progress{options_.step_name(), options_.steps};
  const Pulse pulse = [&](double share) {
    progress.share_of_next = share;
    if (!observe(progress)) report.ending = TrainingEnd::interrupted;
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
  best.restore();
  report.steps = progress.steps;
  report.kept_step = dev == splits_.end() ? progress.steps : best.step();
}

Report Trainer::run(const std::function<bool(const Progress&)>& observe) {
  const Examples& examples = splits_.find(kTrainSplit)->second;
  Objective objective(model_);
  objective.require_additive(trial_of(examples));
  Report report{.step_name = options_.step_name()};
  const auto start = std::chrono::steady_clock::now();
  optimise(objective, observe, report);
  report.optimiser_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.objective = objective.value(examples);
  for (const auto& [name, split] : splits_) report.scores[name] = score(split);
  return report;
}

}  // namespace opdock

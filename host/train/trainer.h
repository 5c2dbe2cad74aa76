// Fits a model to data.
#pragma once

#include <opdock/training.h>

#include "train/optimiser.h"
#include "train/report.h"

namespace opdock {

inline constexpr std::string_view kTrainSplit = "train";
inline constexpr std::string_view kDevSplit = "dev";

/// The config that it names, with its settings changed.
Recipe recipe_for(Host& host, const Training& training);

class Trainer {
 public:
  /// Reads the data, and checks all that it can before the long work. The model has learnt nothing yet.
  Trainer(Model& model, const Training& training);

  /// Leaves the best parameters in the model. It can run only once.
  Report run(const std::function<bool(const TrainingProgress&)>& observe);

 private:
  void read_split(const std::string& name, const Split& split, const std::string& encoding);
  void encode_split(const std::string& name, const Table& table, const std::string& title);
  void start_parameters();
  Score score(const Examples& examples) const { return scorer_.score(examples, predictor_.predict(examples)); }
  /// The gradients are as large as the parameters, and live only this long.
  Report fit(const std::function<bool(const TrainingProgress&)>& observe);
  void optimise(Objective& objective, const std::function<bool(const TrainingProgress&)>& observe, Report& report);

  Model& model_;
  OptimiserOptions options_;
  Scorer scorer_;
  Predictor predictor_;
  std::map<std::string, Examples, std::less<>> splits_;
  std::function<void(const std::string&)> warn_;
};

}  // namespace opdock

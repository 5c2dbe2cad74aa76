// Fits a model to data files.
#pragma once

#include "train/optimiser.h"
#include "train/report.h"

namespace opdock {

inline constexpr std::string_view kTrainSplit = "train";
inline constexpr std::string_view kDevSplit = "dev";

struct Progress {
  std::string_view step_name;
  int64_t most_steps = 0;
  int64_t steps = 0;  ///< That are finished.
  double share_of_next = 0;
  double objective = 0;
  std::optional<std::pair<std::string, double>> dev_metric{};
};

class Trainer {
 public:
  /// Reads the files, and checks all that it can before the long work. The model has learnt nothing yet.
  Trainer(Model& model, const std::map<std::string, std::filesystem::path>& files, const std::string& encoding,
          std::optional<uint64_t> seed);

  /// About the files.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Leaves the best parameters in the model. `observe` is called often, and returns whether to go on.
  Report run(const std::function<bool(const Progress&)>& observe);

 private:
  void read_split(const std::string& split, const std::filesystem::path& file, const std::string& encoding);
  void start_parameters();
  Score score(const Examples& examples) const { return scorer_.score(examples, predictor_.predict(examples)); }
  void optimise(Objective& objective, const std::function<bool(const Progress&)>& observe, Report& report);

  Model& model_;
  OptimiserOptions options_;
  Scorer scorer_;
  Predictor predictor_;
  std::map<std::string, Examples, std::less<>> splits_;
  std::vector<std::string> warnings_;
};

}  // namespace opdock

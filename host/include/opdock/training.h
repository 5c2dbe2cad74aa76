// Trains models, and predicts with them, as `opdock train` and `opdock predict` do. Link opdock::train.
#pragma once

#include <opdock/host.h>
#include <opdock/rows.h>

#include <functional>
#include <optional>
#include <variant>

namespace opdock {

struct TrainingProgress {
  std::string_view step_name;  ///< "iteration" or "epoch".
  int64_t most_steps = 0;
  int64_t steps = 0;  ///< That are finished.
  double share_of_next = 0;
  double objective = 0;
  std::optional<std::pair<std::string, double>> dev_metric{};
};

/// A data file, or rows in memory.
using Split = std::variant<std::filesystem::path, Rows>;

struct Training {
  /// A file, or a preset's name. If there is a `config_text`, it is only the name that errors give.
  std::filesystem::path config;
  std::string config_text{};
  /// Changes to the config's "train": a path such as "parameters.weights.l1", and JSON to put there.
  std::vector<std::pair<std::string, std::string>> settings{};
  /// "train" is fitted, "dev" stops it early, and all are scored.
  std::map<std::string, Split> splits{};
  std::string encoding = "UTF-8";
  std::function<void(const std::string&)> warn{};
  /// It is called often, and returns whether to go on.
  std::function<bool(const TrainingProgress&)> observe{};
};

struct PredictedRows {
  std::vector<double> numbers{};                    ///< If the model predicts numbers.
  std::vector<std::string> labels{};                ///< If it does not.
  std::vector<double> marginals{};                  ///< If asked for: at each row, the probability of each class.
  std::vector<std::vector<PredictedSpan>> spans{};  ///< If asked for: those of each sentence.
  std::vector<std::string> warnings{};
};

/// A weight that is not 0.
struct NamedWeight {
  std::string parameter;
  std::string from;  ///< A feature; or for a transition, a class, or nothing at a sentence's start.
  std::string to;    ///< A class; or nothing, for a model with one output, and at a sentence's end.
  double value;
};

/// A handle. Any threads may use it at once. Its host must outlive it.
class TrainedModel {
 public:
  enum class Extra { none, marginals, spans };

  static TrainedModel load(Host& host, const std::filesystem::path& file);
  static TrainedModel train(Host& host, const Training& training);
  void save(const std::filesystem::path& file) const;

  /// As `opdock train --json` prints it. It is empty for a model that was loaded.
  const std::string& report() const;
  /// As `opdock describe --json` prints it, with this many features and transitions.
  std::string describe(int64_t strongest) const;
  std::vector<NamedWeight> feature_weights() const;
  std::vector<NamedWeight> transition_weights() const;

  PredictedRows predict(const Rows& rows, Extra extra = Extra::none) const;

 private:
  struct State;
  explicit TrainedModel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace opdock

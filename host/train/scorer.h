// The config's "metrics", measured on a model's predictions.
#pragma once

#include "model/predictor.h"
#include "train/span_counts.h"

namespace opdock {

struct Score {
  int64_t rows = 0;
  int64_t sequences = 0;
  Counts counts;
  std::vector<std::pair<std::string, double>> metrics{};  ///< In the config's order. Empty without gold.
  std::optional<SpanScore> spans{};
};

class Scorer {
 public:
  /// The model must outlive it.
  explicit Scorer(const Model& model);

  bool needs_probabilities() const;
  Score score(const Examples& examples, const Predictions& predictions) const;
  /// The first metric, with the sign that makes higher better.
  double merit(const Score& score) const;

 private:
  enum class Kind { accuracy, log_loss, rmse, mae, loss, map, ndcg, precision, recall, f1 };
  struct Metric {
    std::string name;
    Kind kind;
    int64_t cutoff = INT64_MAX;
  };

  static Metric read_metric(const JsonPlace& place, const Model& model);
  double measure(const Metric& metric, const Examples& examples, const Predictions& predictions,
                 const Score& score) const;

  const Model& model_;
  std::vector<Metric> metrics_;
  std::optional<Pipeline> loss_pipeline_;
};

}  // namespace opdock

// The entities that a model's predicted tags mark, each with its probability.
#pragma once

#include <opdock/rows.h>

#include "model/predictor.h"

namespace opdock {

/// Such as [{"start": 3, "end": 5, "type": "PER", "probability": 0.98}].
std::string json_of(const std::vector<PredictedSpan>& spans);

/// The op that gave the tags must have one beside it in its plugin, which takes the same inputs and a list of spans.
class SpanPredictor {
 public:
  /// The model must outlive it.
  explicit SpanPredictor(const Model& model, Device device = kCpu);

  const Pipeline& pipeline() const { return pipeline_; }
  /// For each sentence. `session` is one of pipeline(). Any threads may call it at once, each with its own.
  std::vector<std::vector<PredictedSpan>> predict(const Examples& examples, const Predictions& predictions,
                                                  Session& session) const;

 private:
  const Model& model_;
  Pipeline pipeline_;
  std::vector<SpanTag> tags_;
};

}  // namespace opdock

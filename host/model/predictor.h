// Runs the part of a model's pipeline that the config's "predict" names, and reads its answers.
#pragma once

#include "model/model.h"

namespace opdock {

/// An entry for each row.
struct Predictions {
  std::vector<double> values;              ///< A number, or an index into the label's classes.
  std::vector<double> probabilities;       ///< Of the predicted class. Empty unless they were asked for.
  std::vector<double> gold_probabilities;  ///< Of the right class, if the examples have gold too.
  std::vector<double> unmended;            ///< For spans: the tags as the pipeline gave them.
  std::vector<double> marginals;           ///< Of every class at each row, if they were asked for.
};

class Predictor {
 public:
  /// The model must outlive it. Later changes to the elements of its parameters count.
  Predictor(const Model& model, bool wants_probabilities, Device device = kCpu);

  static bool offers_probabilities(const Model& model);
  const Pipeline& pipeline() const { return pipeline_; }
  /// `session` is one of pipeline(). Any threads may call it at once, each with its own.
  Predictions predict(const Examples& examples, Session& session, bool wants_marginals = false) const;
  Predictions predict(const Examples& examples, bool wants_marginals = false) const;

 private:
  Pipeline plan(bool wants_probabilities, Device device);
  std::vector<double> probabilities_in(const Tensor& output, int64_t rows) const;
  std::vector<double> values_for(const Examples& batch, const Tensors& outputs, const std::vector<double>& all) const;
  void mend_spans(const Examples& batch, std::vector<double>& tags) const;

  const Model& model_;
  std::string values_;  ///< The names of the outputs. Either may be empty.
  std::string probabilities_;
  Pipeline pipeline_;
};

}  // namespace opdock

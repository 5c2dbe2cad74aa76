// What training minimises: the pipeline's loss, summed over the examples, plus the parameters' penalties.
#pragma once

#include "model/model.h"

namespace opdock {

/// The loss of all the examples, without any penalty, from a session that gives it.
double total_loss(const Model& model, Session& session, const Examples& examples);

class Objective {
 public:
  /// The model must outlive it. Later changes to the elements of its parameters count.
  explicit Objective(const Model& model);

  const std::vector<Parameter>& parameters() const { return model_.parameters; }
  /// One for each parameter. They start as zeros, and whoever uses them clears them.
  const std::vector<Tensor>& gradients() const { return gradients_; }
  /// Adds the gradients of the batch's loss, without the penalty, and returns that loss.
  double add_gradients(const Examples& batch);

  double penalty() const;
  double value(const Examples& examples);
  /// Says where in the training data the loss first stops being finite, or nothing if it does not.
  std::string locate_infinite_loss(const Examples& examples);
  /// Refuses a loss that depends on how the examples are cut into batches, as a mean does.
  void require_additive(const Examples& batch);

 private:
  const Model& model_;
  Session forward_;
  Session backward_;
  std::vector<Tensor> gradients_;
};

}  // namespace opdock

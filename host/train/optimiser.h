// The config's "optimiser", and the methods that it can name.
#pragma once

#include "train/objective.h"

namespace opdock {

struct OptimiserOptions {
  enum class Method { lbfgs, adagrad };

  explicit OptimiserOptions(const JsonPlace& place);
  std::string_view step_name() const { return method == Method::lbfgs ? "iteration" : "epoch"; }

  Method method;
  int64_t steps;
  int64_t patience;  ///< Steps without a better score on the dev split, after which training stops.
  uint64_t seed = 0;
  double tolerance = 1e-10;
  int64_t period = 0;  ///< The steps over which `tolerance` holds; 0 for each of several in a row.
  double gradient_tolerance = 0;
  int64_t memories = 10;
  int64_t trials = 50;
  int64_t batch = 16;
  double rate = 0.1;
};

/// Takes the finished share of the present step, and returns whether to go on.
using Pulse = std::function<bool(double)>;

class Optimiser {
 public:
  virtual ~Optimiser() = default;

  /// Changes the parameters, and returns the objective or an estimate of it. It returns nothing, and leaves them as
  /// they were, if it has converged or is stopped before it has anything better.
  virtual std::optional<double> step(const Pulse& pulse) = 0;
  /// A method that runs for a set time has always done so.
  virtual bool has_converged() const { return true; }
};

/// The objective and the examples must outlive these.
std::unique_ptr<Optimiser> lbfgs(Objective& objective, const Examples& examples, const OptimiserOptions& options);
std::unique_ptr<Optimiser> adagrad(Objective& objective, const Examples& examples, const OptimiserOptions& options);

}  // namespace opdock

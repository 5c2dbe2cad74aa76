#include "train/optimiser.h"

namespace opdock {

OptimiserOptions::OptimiserOptions(const JsonPlace& place)
    : method(static_cast<Method>(place["method"].choice({"lbfgs", "adagrad"}))) {
  const auto count = [&](std::string_view key, int64_t usual) {
    const std::optional<JsonPlace> given = place.find(key);
    return given ? given->integer(1, INT32_MAX) : usual;
  };
  const auto amount = [&](std::string_view key, double usual) {
    const std::optional<JsonPlace> given = place.find(key);
    if (given && given->number() <= 0) given->expected("more than 0");
    return given ? given->number() : usual;
  };
  if (method == Method::lbfgs) {
    place.allow_keys({"method", "iterations", "tolerance", "period", "gradient_tolerance", "memories", "trials",
                      "patience", "seed"});
    steps = count("iterations", 1000);
    patience = count("patience", 20);
    tolerance = amount("tolerance", tolerance);
    period = count("period", period);
    gradient_tolerance = amount("gradient_tolerance", gradient_tolerance);
    memories = count("memories", memories);
    trials = count("trials", trials);
  } else {
    place.allow_keys({"method", "epochs", "batch", "rate", "patience", "seed"});
    steps = count("epochs", 10);
    patience = count("patience", 3);
    batch = count("batch", batch);
    rate = amount("rate", rate);
  }
  if (const auto given = place.find("seed")) seed = given->integer(0);
}

}  // namespace opdock

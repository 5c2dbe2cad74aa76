#include "train/objective.h"

#include <array>
#include <cmath>
#include <numeric>

#include "train/elements.h"

namespace opdock {
namespace {

double batch_loss(const Model& model, Session& session, const Examples& batch) {
  session.set_inputs(model.inputs_for(batch));
  const std::vector<double> losses = session.run().at(model.recipe.loss()).to_doubles();
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace

double total_loss(const Model& model, Session& session, const Examples& examples) {
  double sum = 0;
  examples.for_each_batch([&](const Examples& batch) { sum += batch_loss(model, session, batch); });
  return sum;
}

Objective::Objective(const Model& model)
    : model_(model),
      forward_(model.recipe.pipeline_for({model.recipe.loss()})),
      backward_(model.recipe.gradient_pipeline(names_of(model.parameters))) {
  for (const Parameter& parameter : model.parameters)
    backward_.accumulate(gradient_name(parameter.name),
                         gradients_.emplace_back(Tensor::filled(parameter.value.type(), 0)));
}

double Objective::add_gradients(const Examples& batch) { return batch_loss(model_, backward_, batch); }

double Objective::penalty() const {
  double sum = 0;
  for (const Parameter& parameter : parameters()) {
    visit_elements(parameter.value, [&](const auto& weights) {
      sum += parameter.l2 / 2 * weights.template cast<double>().square().sum() +
             parameter.l1 * weights.template cast<double>().abs().sum();
    });
  }
  return sum;
}

double Objective::value(const Examples& examples) { return penalty() + total_loss(model_, forward_, examples); }

std::string Objective::locate_infinite_loss(const Examples& examples) {
  const auto is_finite = [&](const Examples& part) { return std::isfinite(batch_loss(model_, forward_, part)); };
  for (int64_t unit = 0; unit < examples.units(); ++unit) {
    Examples alone = examples.batch({&unit, 1});
    if (is_finite(alone)) continue;
    const int64_t first = examples.first_row(unit);
    if (examples.offsets.empty())
      return fmt::format("it is not finite for line {} of the training data", examples.lines[first]);

    // Its first `good` steps have a finite loss, and its first `bad` do not.
    int64_t good = 0;
    for (int64_t bad = examples.first_row(unit + 1) - first; bad - good > 1;) {
      const int64_t middle = alone.offsets[1] = (good + bad) / 2;
      (is_finite(alone.batch(std::array<int64_t, 1>{0})) ? good : bad) = middle;
    }
    std::string place = fmt::format("it is not finite from line {} of the training data on (sequence {}, step {})",
                                    examples.lines[first + good], unit + 1, good + 1);
    const Gold& gold = examples.gold.value();
    if (gold.classes.empty()) return place;
    const auto label = [&](int64_t step) {
      return in_quotes(gold.classes[static_cast<size_t>(gold.values[first + step])]);
    };
    return fmt::format("{}, where {} {}; if the pipeline forbids that, mend the label or allow the move", place,
                       label(good), good == 0 ? "starts the sequence" : "follows " + label(good - 1));
  }
  return {};
}

void Objective::require_additive(const Examples& batch) {
  std::vector<int64_t> doubled;
  for (const int64_t unit : batch.all_units()) doubled.insert(doubled.end(), 2, unit);
  const double once = batch_loss(model_, forward_, batch);
  const double twice = batch_loss(model_, forward_, batch.batch(doubled));
  if (std::abs(twice - 2 * once) > 0.01 * std::abs(once)) {
    fail(R"({}: loss: it is {:.6g} for some examples, and {:.6g} for those twice; training needs a sum, and no mean)",
         model_.recipe.source().string(), once, twice);
  }
}

}  // namespace opdock

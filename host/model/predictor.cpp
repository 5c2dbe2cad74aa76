#include "model/predictor.h"

#include <cmath>

#include "model/spans.h"

namespace opdock {

Predictor::Predictor(const Model& model, bool wants_probabilities, Device device)
    : model_(model), pipeline_(plan(wants_probabilities, device)) {}

bool Predictor::offers_probabilities(const Model& model) {
  return within_file(model.recipe.source(),
                     [&] { return model.recipe.settings()["predict"].find("probabilities").has_value(); });
}

Pipeline Predictor::plan(bool wants_probabilities, Device device) {
  const Recipe& recipe = model_.recipe;
  within_file(recipe.source(), [&] {
    const JsonPlace place = recipe.settings()["predict"];
    if (model_.feeds.label().kind() == Label::Kind::number) {
      place.allow_keys({"number"});
      values_ = recipe.value_named(place["number"]);
    } else {
      place.allow_keys({"class", "probabilities"});
      if (const auto named = place.find("class")) values_ = recipe.value_named(*named);
      if (const auto named = place.find("probabilities")) probabilities_ = recipe.value_named(*named);
      if (values_.empty() && probabilities_.empty()) place.refuse(R"(it needs "class", "probabilities" or both)");
      if (!values_.empty() && !wants_probabilities) probabilities_.clear();
    }
    if (wants_probabilities && probabilities_.empty()) place.refuse(R"(it names no "probabilities")");
  });
  std::vector<std::string> outputs = {values_, probabilities_};
  std::erase(outputs, "");
  Pipeline pipeline = recipe.pipeline_for(outputs, device);
  if (index_of(pipeline.info()->inputs, model_.feeds.label_input()) >= 0) {
    fail("{}: train.predict: it depends on {}, which is the label", recipe.source().string(),
         in_quotes(model_.feeds.label_input()));
  }
  return pipeline;
}

// One for each row and class. Of two classes, the pipeline may give only the second's.
std::vector<double> Predictor::probabilities_in(const Tensor& output, int64_t rows) const {
  const std::vector<std::string>& classes = model_.feeds.label().classes();
  std::vector<double> given = output.to_doubles();
  if (output.size() == rows * std::ssize(classes)) return given;
  if (output.size() != rows || classes.size() != 2) {
    fail("{}: train.predict: {} has shape {} for {} rows, but the data has {} classes, from {} to {}",
         model_.recipe.source().string(), in_quotes(probabilities_), text_of(output.shape()), rows, classes.size(),
         in_quotes(classes.empty() ? "" : classes.front()), in_quotes(classes.empty() ? "" : classes.back()));
  }
  std::vector<double> both;
  for (const double second : given) both.insert(both.end(), {1 - second, second});
  return both;
}

std::vector<double> Predictor::values_for(const Examples& batch, const Tensors& outputs,
                                          const std::vector<double>& all) const {
  const Label& label = model_.feeds.label();
  const int64_t classes = std::ssize(label.classes());
  std::vector<double> values = values_.empty() ? std::vector<double>() : outputs.at(values_).to_doubles();
  for (auto row = all.begin(); values_.empty() && row != all.end(); row += classes)
    values.push_back(std::isnan(*row) ? NAN : static_cast<double>(std::max_element(row, row + classes) - row));
  const std::string place = model_.recipe.source().string() + ": train.predict";
  if (std::ssize(values) != batch.rows)
    fail("{}: {} has {} elements for {} rows", place, in_quotes(values_), values.size(), batch.rows);
  for (const double value : values) {
    const bool is_class = value >= 0 && value < static_cast<double>(classes) && value == std::floor(value);
    if (label.kind() == Label::Kind::number ? !std::isfinite(value) : !is_class)
      fail("{}: the pipeline gave {}, which is no {}", place, value, classes > 0 ? "class" : "finite number");
  }
  return values;
}

// A pipeline that takes no legal moves may start a span with I-.
void Predictor::mend_spans(const Examples& batch, std::vector<double>& tags) const {
  const std::vector<std::string>& classes = model_.feeds.label().classes();
  const std::vector<SpanTag> parsed = parse_span_tags(classes);
  for (int64_t unit = 0; unit < batch.units(); ++unit) {
    SpanTag before;
    for (int64_t row = batch.first_row(unit); row < batch.first_row(unit + 1); ++row) {
      const SpanTag& tag = parsed[static_cast<size_t>(tags[row])];
      if (tag.is_inside && !tag.opens && !tag.continues(before)) {
        const auto opening = std::ranges::find(classes, SpanScheme().tag_for(tag, {.begins = true}));
        if (opening != classes.end()) tags[row] = static_cast<double>(opening - classes.begin());
      }
      before = tag;
    }
  }
}

Predictions Predictor::predict(const Examples& examples, Session& session, bool wants_marginals) const {
  const size_t classes = model_.feeds.label().classes().size();
  Predictions made;
  examples.for_each_batch([&](const Examples& batch) {
    session.set_inputs(model_.inputs_for(batch));
    const Tensors& outputs = session.run();
    const std::vector<double> all =
        probabilities_.empty() ? std::vector<double>() : probabilities_in(outputs.at(probabilities_), batch.rows);
    std::vector<double> values = values_for(batch, outputs, all);
    if (model_.feeds.label().kind() == Label::Kind::spans) {
      made.unmended.insert(made.unmended.end(), values.begin(), values.end());
      mend_spans(batch, values);
    }
    for (size_t row = 0; row < values.size() && !all.empty(); ++row) {
      made.probabilities.push_back(all[row * classes + static_cast<size_t>(values[row])]);
      if (!examples.gold) continue;
      const auto right = static_cast<size_t>(examples.gold->values[made.values.size() + row]);
      made.gold_probabilities.push_back(right < classes ? all[row * classes + right] : 0);
    }
    if (wants_marginals) made.marginals.insert(made.marginals.end(), all.begin(), all.end());
    made.values.insert(made.values.end(), values.begin(), values.end());
  });
  return made;
}

Predictions Predictor::predict(const Examples& examples, bool wants_marginals) const {
  Session session(pipeline_);
  return predict(examples, session, wants_marginals);
}

}  // namespace opdock

// What the label smoothing ops take and give.
#include <opdock/sdk/entry.h>

#include "ports.h"

namespace {

using namespace opdock::sdk;

Port prior_port() {
  return {"PriorDist", "The distribution to mix in: K elements, in any shape. By default, 1 / K for each class.",
          kFloats, kOptional};
}

Attribute epsilon_attribute() {
  return {.name = "epsilon", .doc = "The prior's share.", .value = 0.0, .at_least = 0.0, .at_most = 1.0};
}

void check_classes(const Inference& shapes, int scores, int prior) {
  if (shapes.input(scores).rank() == 0) fail(shapes.has_shape(scores), "; it needs a last axis, for the classes");
  if (!shapes.input(prior)) return;
  if (may_match(shapes.input(prior).size(), shapes.input(scores).dim(-1))) return;
  fail(shapes.has_shape(prior), " but ", shapes.name(scores), " has ", shapes.input(scores).dim(-1),
       " classes; it needs one element for each");
}

Op label_smooth() {
  return {
      .name = "label_smooth",
      .doc = "Mixes targets with a prior distribution: (1 - epsilon) * X + epsilon * PriorDist.",
      .inputs = {{"X", "[..., K]: the targets, often one-hot."}, prior_port()},
      .outputs = {{"Out", "The smoothed targets, with the shape and dtype of X."}},
      .attributes = {epsilon_attribute()},
      .infer =
          [](Inference& shapes) {
            check_classes(shapes, smooth::kX, smooth::kPrior);
            shapes.set_output_like(0, smooth::kX);
          },
      .gradient = Gradient{.inputs = {"X"}, .offers_loss = false},
      .examples = {{.doc = "a one-hot row and the even prior",
                    .attributes = {{"epsilon", 0.5}},
                    .given = {{"X", {1, 4}, {0, 1, 0, 0}}, {"Out@GRAD", {1, 4}, {1, 2, 3, 4}}},
                    .expected = {{"Out", {1, 4}, {0.125, 0.625, 0.125, 0.125}}, {"X@GRAD", {1, 4}, {0.5, 1, 1.5, 2}}}},
                   {.doc = "a given prior",
                    .attributes = {{"epsilon", 0.25}},
                    .given = {{"X", {2, 2}, {1, 0, 0, 1}}, {"PriorDist", {2}, {0.75, 0.25}}},
                    .expected = {{"Out", {2, 2}, {0.9375, 0.0625, 0.1875, 0.8125}}}}},
      .sample =
          [](const Sampler& sampler) {
            const int64_t classes = sampler.choose(1, 40);
            sampler.uniform(smooth::kX, {ceil_div(sampler.size(), classes), classes});
            if (sampler.toss()) sampler.uniform(smooth::kPrior, {classes});
            sampler.set_real(smooth::kEpsilon, 0.125);
          },
  };
}

void infer_cross_entropy(Inference& shapes) {
  check_classes(shapes, entropy::kLogits, entropy::kPrior);
  const Tensor logits = shapes.input(entropy::kLogits);
  if (logits.dim(-1) == 0) fail(shapes.has_shape(entropy::kLogits), "; it needs at least one class");
  shapes.require_one_per_row(entropy::kLabel, logits.shape().first(logits.rank() - 1), entropy::kLogits);
  const bool reduced = shapes.attribute(entropy::kReduction).choice<Reduction>() != Reduction::none;
  shapes.set_output(0, computed_as(logits.dtype()), reduced ? std::vector<Dim>() : shapes.dims(entropy::kLogits, 1));
}

void sample_cross_entropy(const Sampler& sampler) {
  const int64_t classes = sampler.choose(1, 1 + sampler.size() / 8);
  const int64_t rows = ceil_div(sampler.size(), classes);
  sampler.normal(entropy::kLogits, {rows, classes}, 3);
  sampler.integers(entropy::kLabel, {rows}, -1, classes - 1);
  if (sampler.toss()) sampler.uniform(entropy::kPrior, {classes}, 0, 2.0 / static_cast<double>(classes));
  sampler.set_real(entropy::kEpsilon, 0.125);
  sampler.set_integer(entropy::kIgnoreIndex, -1);
  sampler.set_any_choice(entropy::kReduction);
}

Op cross_entropy() {
  return {
      .name = "label_smooth_cross_entropy",
      .doc =
          "The cross entropy of softmax(Logits) against smoothed labels. It makes neither a one-hot tensor nor a "
          "softmax. The mean is over the rows that are not ignored.",
      .inputs = {{"Logits", "[..., K]: each class's score. -inf rules a class out."},
                 {"Label", "[...]: each row's class.", kIntegers},
                 prior_port()},
      .outputs = {{"Loss", "[...], or a scalar if reduced.", kFullFloats}},
      .attributes = {epsilon_attribute(),
                     {.name = "ignore_index",
                      .doc = "A row with this label has loss 0 and gradient 0.",
                      .value = int64_t{-100}},
                     reduction_attribute()},
      .infer = infer_cross_entropy,
      .gradient = Gradient{.inputs = {"Logits"}},
      .rules = {"a label must be a class from 0 to {}, or ignore_index"},
      .examples = {{.doc = "an even guess among four classes, and a row that is ignored",
                    .attributes = {{"epsilon", 0.5}},
                    .given = {{"Logits", {2, 4}, {1, 1, 1, 1, 1, 2, 3, 4}},
                              {"Label", {2}, {2, -100}},
                              {"Loss@GRAD", {2}, {1, 1}}},
                    .expected = {{"Loss", {2}, {1.38629436, 0}},
                                 {"Logits@GRAD", {2, 4}, {0.125, 0.125, -0.375, 0.125, 0, 0, 0, 0}}}}},
      .sample = sample_cross_entropy,
  };
}

Plugin describe() {
  return {.name = "label_smooth",
          .version = {1, 0, 1},
          .doc = "Label smoothing.",
          .ops = {label_smooth(), cross_entropy()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

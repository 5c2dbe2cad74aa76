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
  shapes.require_same_precision(prior, scores);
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

Plugin describe() {
  return {.name = "label_smooth", .version = {1, 0, 0}, .doc = "Label smoothing.", .ops = {label_smooth()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

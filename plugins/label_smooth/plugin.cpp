// What the label smoothing ops take and give.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/row_schema.h>

namespace {

using namespace opdock::sdk;

Port prior_port() {
  return {"PriorDist", "The distribution to mix in: K elements, in any shape. By default, 1 / K for each class.",
          kFloats, kOptional};
}

Attribute epsilon_attribute() {
  return {.name = "epsilon", .doc = "The prior's share.", .value = 0.0, .at_least = 0.0, .at_most = 1.0};
}

void infer_label_smooth(Inference& shapes) {
  const Tensor targets = shapes.input("X");
  if (targets.rank() == 0) fail(shapes.has_shape("X"), "; it needs a last axis, for the classes");
  if (shapes.input("PriorDist") && !may_match(shapes.input("PriorDist").size(), targets.dim(-1)))
    fail(shapes.has_shape("PriorDist"), " but X has ", targets.dim(-1), " classes; it needs one element for each");
  shapes.set_output_like("Out", "X");
}

Op label_smooth() {
  return {
      .name = "label_smooth",
      .doc = "Mixes targets with a prior distribution: (1 - epsilon) * X + epsilon * PriorDist.",
      .inputs = {{"X", "[..., K]: the targets, often one-hot."}, prior_port()},
      .outputs = {{"Out", "The smoothed targets, with the shape and dtype of X."}},
      .attributes = {epsilon_attribute()},
      .infer = infer_label_smooth,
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
            sampler.uniform("X", {ceil_div(sampler.size(), classes), classes});
            if (sampler.toss()) sampler.uniform("PriorDist", {classes});
            sampler.set_real("epsilon", 0.125);
          },
      .batch = Op::Batch{.batched = {"X", "Out"}, .shared = {"PriorDist"}},
  };
}

Port logits_port() {
  return {"Logits", "Each class's score, with the K classes along `axis`. -inf rules a class out."};
}

Port weight_port() {
  return {"Weight", "K elements, which multiply each class's part of the loss. By default, 1.", kFloats, kOptional};
}

Port loss_port() { return {"Loss", "The shape of Logits without `axis`, or a scalar if reduced."}; }

Attribute empty_mean_attribute() {
  return {.name = "empty_mean_is_nan", .doc = "Makes the mean of nothing NaN, as PyTorch does.", .value = false};
}

Op cross_entropy() {
  Op op = row_loss({
      .name = "label_smooth_cross_entropy",
      .doc = "The cross entropy of softmax(Logits) against smoothed labels. It makes neither a one-hot tensor nor a "
             "softmax. The mean divides by the number of rows that are not ignored, or by their labels' weights.",
      .inputs = {logits_port(),
                 {"Label", "Each row's class, in the shape of Logits without `axis`.", kIntegers},
                 prior_port(),
                 weight_port()},
      .class_inputs = {"PriorDist", "Weight"},
      .outputs = {loss_port()},
      .attributes = {epsilon_attribute(),
                     {.name = "ignore_index",
                      .doc = "A row with this label has loss 0 and gradient 0.",
                      .value = int64_t{-100}},
                     reduction_attribute(),
                     axis_attribute(),
                     empty_mean_attribute()},
      .gradients = {"Logits"},
      .domains = {{"PriorDist", 0, 0.1}, {"Weight", 0.5, 2}},
      .examples = {{.doc = "an even guess among four classes, and a row that is ignored",
                    .attributes = {{"epsilon", 0.5}},
                    .given = {{"Logits", {2, 4}, {1, 1, 1, 1, 1, 2, 3, 4}},
                              {"Label", {2}, {2, -100}},
                              {"Loss@GRAD", {2}, {1, 1}}},
                    .expected = {{"Loss", {2}, {1.38629436, 0}},
                                 {"Logits@GRAD", {2, 4}, {0.125, 0.125, -0.375, 0.125, 0, 0, 0, 0}}}},
                   {.doc = "a weighted mean of two even guesses, with the classes on axis 0",
                    .attributes = {{"reduction", "mean"}, {"axis", int64_t{0}}},
                    .given = {{"Logits", {2, 2}, {0, 5, 0, 5}},
                              {"Label", {2}, {0, 1}},
                              {"Weight", {2}, {1, 3}},
                              {"Loss@GRAD", {}, {1}}},
                    .expected = {{"Loss", {}, {0.69314718}}, {"Logits@GRAD", {2, 2}, {-0.125, 0.375, 0.125, -0.375}}}}},
  });
  // Callers of version 1.0 pass Loss@GRAD in the fourth place.
  op.gradient.value().reads = {"Loss@GRAD", "Weight"};
  return op;
}

Op soft_cross_entropy() {
  return row_loss({
      .name = "soft_cross_entropy",
      .doc =
          "The cross entropy of softmax(Logits) against (1 - epsilon) * Target + epsilon / K. The mean divides by the "
          "number of rows.",
      .inputs = {logits_port(), {"Target", "Each class's probability, in the shape of Logits."}, weight_port()},
      .class_inputs = {"Weight"},
      .outputs = {loss_port()},
      .attributes = {epsilon_attribute(), reduction_attribute(), axis_attribute(), empty_mean_attribute()},
      .gradients = {"Logits", "Target"},
      .domains = {{"Target", 0, 0.1}, {"Weight", 0.5, 2}},
      .examples = {{.doc = "an even guess between two classes",
                    .given = {{"Logits", {2}, {3, 3}}, {"Target", {2}, {0.25, 0.75}}, {"Loss@GRAD", {}, {1}}},
                    .expected = {{"Loss", {}, {0.69314718}},
                                 {"Logits@GRAD", {2}, {0.25, -0.25}},
                                 {"Target@GRAD", {2}, {0.69314718, 0.69314718}}}}},
  });
}

Plugin describe() {
  return {.name = "label_smooth",
          .version = {1, 1, 1},
          .doc = "Label smoothing, and cross entropy.",
          .ops = {label_smooth(), cross_entropy(), soft_cross_entropy()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

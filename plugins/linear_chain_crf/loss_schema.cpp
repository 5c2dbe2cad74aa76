#include <cmath>

#include "schema.h"

namespace crf {
namespace {

void infer_loss(Inference& shapes) {
  const Dim sequences = check_scores_and_layout(shapes);
  const std::span<const int64_t> emission = shapes.input("Emission").shape();
  if (!shapes.input("Label") && !shapes.input("Candidates")) fail("the input Label is missing");
  if (shapes.input("Label")) shapes.require_one_per_row("Label", emission.first(emission.size() - 1), "Emission");
  if (shapes.input("Candidates")) shapes.require_same_shape("Candidates", "Emission");
  const AttributeValue unknown = shapes.attribute("unknown_index");
  if (unknown && unknown.integer() == shapes.attribute("ignore_index").integer()) {
    fail("unknown_index and ignore_index are both ", unknown.integer(), "; they must differ");
  }

  const bool reduced = shapes.attribute("reduction").choice<Reduction>() != Reduction::none;
  shapes.set_output("LogLikelihood", score_dtype(shapes),
                    reduced ? std::vector<Dim>() : std::vector{sequences, Dim::constant(1)});
  shapes.set_output_like("Alpha", "Emission");
  shapes.set_output_like("EmissionExps", "Emission");
  shapes.set_output_like("TransitionExps", "Transition");
}

void sample_loss(const Sampler& sampler) {
  const Sampler::Shape shape = sample_scores_and_layout(sampler);
  const bool partial = sampler.toss();
  if (partial) sampler.set_integer("unknown_index", -1);
  sampler.integers("Label", {shape.begin(), shape.end() - 1}, partial ? -1 : 0, shape.back() - 1);
  // With few tags, some step would have no candidate, and the loss would be infinite.
  constexpr int64_t kManyTags = 24;
  if (!partial && shape.back() >= kManyTags && sampler.toss()) sampler.integers("Candidates", shape, 0, 1);
  sampler.set_any_choice("reduction");
}

std::vector<Example> examples() {
  constexpr double kForbidden = -kInfinity<double>;
  const ExampleTensor upstream = {"LogLikelihood@GRAD", {1, 1}, {1}};
  return {
      {.doc = "the gold path has half of all the weight",
       .given = example_scores({{"Label", {2}, {1, 1}}, upstream}),
       .expected = {{"LogLikelihood", {1, 1}, {std::log(2)}},
                    {"Alpha", {2, 2}, {1.0 / 4, 3.0 / 4, 1.0 / 3, 2.0 / 3}},
                    {"Emission@GRAD", {2, 2}, {1.0 / 4, -1.0 / 4, 1.0 / 3, -1.0 / 3}},
                    {"Transition@GRAD",
                     {4, 2},
                     {1.0 / 4, -1.0 / 4, 1.0 / 3, -1.0 / 3, 1.0 / 12, 2.0 / 12, 3.0 / 12, -6.0 / 12}}}},
      {.doc = "the first tag is unknown",
       .attributes = {{"unknown_index", int64_t{-1}}},
       .given = example_scores({{"Label", {2}, {-1, 1}}, upstream}),
       .expected = {{"LogLikelihood", {1, 1}, {std::log(1.5)}}, {"Emission@GRAD", {2, 2}, {0, 0, 1.0 / 3, -1.0 / 3}}}},
      {.doc = "the candidates allow either first tag, and only the second tag after it",
       .given = example_scores({{"Candidates", {2, 2}, {1, 1, 0, 1}}, upstream}),
       .expected = {{"LogLikelihood", {1, 1}, {std::log(1.5)}}, {"Emission@GRAD", {2, 2}, {0, 0, 1.0 / 3, -1.0 / 3}}}},
      {.doc = "a padded batch: one step is ignored, and one gold path is forbidden",
       .given = {{"Emission", {2, 2, 2}, {0, 0, 0, 0, 0, 0, 0, 0}},
                 {"Transition", {4, 2}, {0, 0, 0, 0, 0, kForbidden, 0, 0}},
                 {"Label", {2, 2}, {-100, 1, 0, 1}},
                 {"LogLikelihood@GRAD", {2, 1}, {1, 1}}},
       .expected = {{"LogLikelihood", {2, 1}, {std::log(2), kInfinity<double>}},
                    {"Emission@GRAD", {2, 2, 2}, {0, 0, 0.5, -0.5, 0, 0, 0, 0}}}}};
}

}  // namespace

Op loss_op() {
  Attribute reduction = reduction_attribute();
  reduction.doc = "Keeps each sequence's loss, or gives their sum, their mean, or their sum divided by the live steps.";
  reduction.choices.emplace_back("token_mean");
  return {
      .name = "linear_chain_crf",
      .doc =
          "The loss of a linear-chain conditional random field, for up to 4,096 tags. Despite its name, which is "
          "PaddlePaddle Fluid's, LogLikelihood is the NEGATIVE log-likelihood, and is never below 0. A sequence with "
          "no live step has loss 0. A forbidden gold path has loss +inf and gradient 0.",
      .inputs = input_ports(
          {{"Label", "The gold tag of each step. It may be absent only if there are Candidates.", kIntegers,
            kOptional}},
          {{"Candidates",
            "With Emission's shape: which tags each step may have. The loss sums over them. With an unknown_index, "
            "a step whose label is known must have that tag too. Without one, Label only says which steps are ignored.",
            kBools, kOptional}}),
      .outputs = {{"LogLikelihood", "[S, 1], or a scalar if reduced: the negative log-likelihood.", kFullFloats},
                  {"Alpha",
                   "The forward vectors, each scaled to sum to 1; 0 on steps left out. Slow, and no gradient needs it.",
                   kFloats, kIntermediate},
                  {"EmissionExps", "exp(Emission - its row's maximum); 0 on steps left out.", kFloats, kIntermediate},
                  {"TransitionExps", "exp(Transition).", kFloats, kIntermediate}},
      .attributes = {{.name = "ignore_index",
                      .doc = "A step with this label is left out, and its neighbours join.",
                      .value = int64_t{-100}},
                     {.name = "unknown_index",
                      .doc = "A step with this label stays in the chain, and the loss sums over its possible tags.",
                      .value = int64_t{},
                      .presence = Attribute::Presence::optional},
                     reduction},
      .infer = infer_loss,
      .gradient = Gradient{.inputs = {"Emission", "Transition"}, .reads = {"LogLikelihood@GRAD", "Candidates"}},
      .rules = rules(),
      .examples = examples(),
      .sample = sample_loss,
      .batch = padded_batch({"Label", "Candidates", "LogLikelihood", "Alpha", "EmissionExps"}),
  };
}

}  // namespace crf

// The ops that treat a CRF as a distribution over paths.
#include <cmath>

#include "schema.h"

namespace crf {
namespace {

void set_one_per_sequence(Inference& shapes, const char* output) {
  shapes.set_output(output, score_dtype(shapes), {check_scores_and_layout(shapes), Dim::constant(1)});
}

void infer_samples(Inference& shapes) {
  check_scores_and_layout(shapes);
  const std::span<const int64_t> emission = shapes.input("Emission").shape();
  const std::span<const int64_t> noise = shapes.input("Noise").shape();
  const std::span<const int64_t> leading = emission.first(emission.size() - 1);
  if (noise.empty() || !may_match(noise.subspan(1), leading)) {
    fail(shapes.has_shape("Noise"), " but Emission has ", text_of(emission),
         "; it must have the number of samples, and then ", text_of(leading));
  }
  shapes.set_output("Paths", DType::int64, shapes.dims("Noise"));
}

void infer_spans(Inference& shapes) {
  check_scores_and_layout(shapes);
  for (const char* list : {"SpanStarts", "SpanTags", "SpanOffsets"}) {
    if (shapes.input(list).rank() != 1) fail(shapes.has_shape(list), "; it must have one axis");
  }
  const Dim spans = shapes.dim("SpanStarts", 0);
  const auto require_shape = [&](const char* input, const std::vector<Dim>& dims) {
    if (!shapes.input(input) || may_match(shapes.input(input).shape(), shapes.extents(dims))) return;
    fail(shapes.has_shape(input), " but ", shapes.has_shape("SpanStarts"), "; it must be ",
         text_of(shapes.extents(dims)));
  };
  require_shape("SpanOffsets", {spans + 1});
  require_shape("TagsBefore", {spans, shapes.dim("Emission", -1)});
  require_shape("TagsAfter", {spans, shapes.dim("Emission", -1)});
  shapes.set_output("Probability", score_dtype(shapes), {spans});
}

// Every span fits in the first sequence.
void sample_spans(const Sampler& sampler) {
  const int64_t tags = sampler.choose(1, std::clamp<int64_t>(sampler.size() / 8, 1, 80));
  const int64_t steps = greater<int64_t>(sampler.size() / (2 * tags), 2);
  const int64_t spans = sampler.choose(1, steps);
  sampler.normal("Emission", {2, steps, tags});
  sampler.normal("Transition", {tags + kFirstMoveRow, tags});
  sampler.integers("SpanStarts", {spans}, 0, steps / 2);
  sampler.integers("SpanTags", {steps / 2}, 0, tags - 1);
  sampler.offsets("SpanOffsets", spans, steps / 2);
  for (const char* neighbours : {"TagsBefore", "TagsAfter"}) {
    if (sampler.toss()) sampler.integers(neighbours, {spans, tags}, 0, 1);
  }
}

}  // namespace

Op marginals_op() {
  return {
      .name = "crf_marginals",
      .doc = "The probability of each tag at each step. With no legal path, they are all 0 and LogPartition is -inf.",
      .inputs = input_ports(),
      .outputs = {{"Marginals", "With Emission's shape and dtype; 0 on steps left out."},
                  {"LogPartition", "[S, 1]: the logarithm of the summed weight of all paths.", kFullFloats}},
      .infer =
          [](Inference& shapes) {
            set_one_per_sequence(shapes, "LogPartition");
            shapes.set_output_like("Marginals", "Emission");
          },
      .gradient = Gradient{.inputs = {"Emission", "Transition"},
                           .offers_loss = false,
                           .reads = {"Marginals@GRAD", "LogPartition@GRAD"}},
      .rules = rules(),
      .examples = {{.doc = "four paths that weigh 12 in all",
                    .given = example_scores({{"Marginals@GRAD", {2, 2}, {1, 0, 0, 0}}}),
                    .expected = {{"Marginals", {2, 2}, {1.0 / 4, 3.0 / 4, 1.0 / 3, 2.0 / 3}},
                                 {"LogPartition", {1, 1}, {std::log(12)}},
                                 {"Emission@GRAD", {2, 2}, {3.0 / 16, -3.0 / 16, 0, 0}}}}},
      .sample = [](const Sampler& sampler) { sample_scores_and_layout(sampler); },
      .batch = padded_batch({"Marginals", "LogPartition"}),
  };
}

Op entropy_op() {
  const double first = 3.0 / 16 * std::log(3);
  const double second = 2.0 / 9 * std::log(2);
  return {
      .name = "crf_entropy",
      .doc =
          "The entropy of the distribution over each sequence's paths, in nats. It keeps its digits when it is tiny. "
          "With no legal path, it is 0.",
      .inputs = input_ports(),
      .outputs = {{"Entropy", "[S, 1].", kFullFloats}},
      .infer = [](Inference& shapes) { set_one_per_sequence(shapes, "Entropy"); },
      .gradient = Gradient{.inputs = {"Emission", "Transition"}},
      .rules = rules(),
      .examples = {{.doc = "the first step's odds are 1 to 3, and the second's 1 to 2",
                    .given = example_scores({{"Entropy@GRAD", {1, 1}, {1}}}),
                    .expected = {{"Entropy", {1, 1}, {std::log(12) - 0.75 * std::log(3) - 2.0 / 3 * std::log(2)}},
                                 {"Emission@GRAD", {2, 2}, {first, -first, second, -second}}}}},
      .sample = [](const Sampler& sampler) { sample_scores_and_layout(sampler); },
      .batch = padded_batch({"Entropy"}),
  };
}

Op expected_score_op() {
  return {
      .name = "crf_expected_score",
      .doc =
          "The mean, over the paths of this CRF, of the score that another gives them. With costs as the other scores, "
          "it is the expected cost, and with LogPartition it gives a KL divergence. A path that this CRF forbids "
          "counts "
          "for nothing, whatever its other score. An infinite mean has no gradient for Emission and Transition.",
      .inputs = input_ports({{"OtherEmission", "With Emission's shape."},
                             {"OtherTransition", "With Transition's shape. By default it is 0.", kFloats, kOptional}}),
      .outputs = {{"ExpectedScore", "[S, 1]. With no legal path, it is 0.", kFullFloats}},
      .infer =
          [](Inference& shapes) {
            set_one_per_sequence(shapes, "ExpectedScore");
            shapes.require_same_shape("OtherEmission", "Emission");
            if (shapes.input("OtherTransition")) shapes.require_same_shape("OtherTransition", "Transition");
          },
      .gradient = Gradient{.inputs = {"Emission", "Transition", "OtherEmission", "OtherTransition"}},
      .rules = rules(),
      .examples = {{.doc = "the expected number of steps that have tag 0",
                    .given =
                        example_scores({{"OtherEmission", {2, 2}, {1, 0, 1, 0}}, {"ExpectedScore@GRAD", {1, 1}, {1}}}),
                    .expected = {{"ExpectedScore", {1, 1}, {1.0 / 4 + 1.0 / 3}},
                                 {"Emission@GRAD", {2, 2}, {3.0 / 16, -3.0 / 16, 2.0 / 9, -2.0 / 9}},
                                 {"OtherEmission@GRAD", {2, 2}, {1.0 / 4, 3.0 / 4, 1.0 / 3, 2.0 / 3}}}}},
      .sample =
          [](const Sampler& sampler) {
            const Sampler::Shape shape = sample_scores_and_layout(sampler);
            sampler.normal("OtherEmission", shape);
            if (sampler.toss()) sampler.normal("OtherTransition", {shape.back() + kFirstMoveRow, shape.back()});
          },
      .batch = padded_batch({"OtherEmission", "ExpectedScore"}, {"OtherTransition"}),
  };
}

Op sample_op() {
  return {
      .name = "crf_sample",
      .doc =
          "Draws paths with their exact probabilities. It goes from the last step to the first, and takes the lowest "
          "tag "
          "whose cumulative probability, given the tag after it, is above that step's noise. With no legal path, or "
          "with "
          "a NaN, the tags are all -1.",
      .inputs = input_ports(
          {{"Noise", "[n, ...] for n samples, with Emission's leading dimensions: uniform from 0 to 1.", kFullFloats}}),
      .outputs = {{"Paths", "With Noise's shape: the tag of each step; -1 on steps left out.", kTags}},
      .infer = infer_samples,
      .rules = rules(),
      .examples = {{.doc = "tag 0 has a probability of 1/4 at the first step, and of 1/3 at the second",
                    .given = example_scores({{"Noise", {3, 2}, {0.2, 0.3, 0.3, 0.3, 0.2, 0.4}}}),
                    .expected = {{"Paths", {3, 2}, {0, 0, 1, 0, 0, 1}}}}},
      .sample =
          [](const Sampler& sampler) {
            Sampler::Shape shape = sample_scores_and_layout(sampler);
            shape.pop_back();
            shape.insert(shape.begin(), sampler.choose(1, 3));
            // Where rounding decides a draw, two kernels may differ. No rounding decides at 0 or 1.
            sampler.integers("Noise", shape, 0, 1);
          },
  };
}

Op span_probability_op() {
  return {
      .name = "crf_span_probability",
      .doc =
          "For each of K spans, the probability that its steps have its tags. A span is some steps that follow each "
          "other, and it passes over steps that are left out. After one forward and backward pass, the spans cost only "
          "their total length. A span with no tags has the probability 1.",
      .inputs = input_ports(
          {{"SpanStarts",
            "[K]: the row of each span's first step. In a padded batch, step t of sequence s is row s * T + t.",
            kIntegers},
           {"SpanTags", "The tags of all spans, one span after another.", kIntegers},
           {"SpanOffsets", "[K + 1]: where each span begins in SpanTags, and then where the last one ends.",
            kIntegers}},
          {{"TagsBefore", "[K, D]: the step before the span, if there is one, must have one of these tags.", kBools,
            kOptional},
           {"TagsAfter", "[K, D]: the same, for the step after it.", kBools, kOptional}}),
      .outputs = {{"Probability", "[K]. With no legal path, it is 0.", kFullFloats}},
      .infer = infer_spans,
      .rules = rules(),
      .examples = {{.doc = "the heaviest of four paths, and tag 1 followed by tag 0",
                    .given = example_scores({{"SpanStarts", {2}, {0, 0}},
                                             {"SpanTags", {3}, {1, 1, 1}},
                                             {"SpanOffsets", {3}, {0, 2, 3}},
                                             {"TagsAfter", {2, 2}, {1, 0, 1, 0}}}),
                    .expected = {{"Probability", {2}, {6.0 / 12, 3.0 / 12}}}}},
      .sample = sample_spans,
  };
}

}  // namespace crf

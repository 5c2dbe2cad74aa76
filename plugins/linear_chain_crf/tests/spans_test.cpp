#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "properties.h"

namespace opdock::testing {
namespace {

Op span_probability() { return op_under_test("crf_span_probability"); }

// Adds a span from each row, and returns their probabilities.
Tensors add_any_spans(Tensors& batch, bool with_neighbours) {
  const std::span<const int64_t> offsets = batch.at("Offsets").elements<int64_t>();
  const int64_t tags = batch.at("Emission").shape()[1];
  const Tensor before =
      random_integers({offsets.back(), tags}, pick(0, 99), with_neighbours ? 0 : 1, 1).as(DType::boolean);
  const Tensor after =
      random_integers({offsets.back(), tags}, pick(100, 199), with_neighbours ? 0 : 1, 1).as(DType::boolean);
  std::vector<int64_t> starts;
  std::vector<int64_t> span_tags;
  std::vector<int64_t> bounds = {0};
  std::vector<double> probabilities;
  for (size_t sequence = 0; sequence + 1 < offsets.size(); ++sequence) {
    const std::vector<ScoredPath> paths = all_paths(batch, static_cast<int64_t>(sequence));
    const std::vector<double> surprisals = surprisals_of(paths);
    const int64_t steps = offsets[sequence + 1] - offsets[sequence];
    for (int64_t start = 0; start < steps; ++start) {
      const int64_t row = starts.emplace_back(offsets[sequence] + start);
      const int64_t end = pick(start + 1, steps);
      const std::vector<int64_t> chosen =
          (pick(0, 1) == 0 ? paths[pick(0, std::ssize(paths) - 1)] : std::ranges::max(paths, {}, &ScoredPath::score))
              .tags;
      span_tags.insert(span_tags.end(), chosen.begin() + start, chosen.begin() + end);
      bounds.push_back(std::ssize(span_tags));
      double& probability = probabilities.emplace_back();
      for (size_t at = 0; at < paths.size(); ++at) {
        const std::vector<int64_t>& path = paths[at].tags;
        if (std::equal(path.begin() + start, path.begin() + end, chosen.begin() + start) &&
            (start == 0 || before.elements<bool>()[row * tags + path[start - 1]]) &&
            (end == steps || after.elements<bool>()[row * tags + path[end]]))
          probability += std::exp(-surprisals[at]);
      }
    }
  }
  batch.erase("Label");
  batch["SpanStarts"] = Tensor::of({std::ssize(starts)}, starts);
  batch["SpanTags"] = Tensor::of({std::ssize(span_tags)}, span_tags);
  batch["SpanOffsets"] = Tensor::of({std::ssize(bounds)}, bounds);
  if (with_neighbours) batch.insert({{"TagsBefore", before}, {"TagsAfter", after}});
  return {{"Probability", Tensor::of({std::ssize(starts)}, probabilities)}};
}

// Two padded sequences of 2 and 3 steps, of which the second's middle one is left out.
Tensors two_holed_sequences(const std::vector<int64_t>& starts, const std::vector<int64_t>& tags,
                            const std::vector<int64_t>& bounds) {
  return {{"Emission", Tensor::of<double>({2, 3, 2}, {0, 0, 0, 0, NAN, NAN, 0, std::log(3), NAN, NAN, 0, 0})},
          {"Transition", Tensor::of<double>({4, 2}, {0, 0, 0, 0, 0, std::log(2), 0, std::log(2)})},
          {"Length", Tensor::of<int64_t>({2}, {2, 3})},
          {"Mask", Tensor::of<bool>({2, 3}, {true, true, true, true, false, true})},
          {"SpanStarts", Tensor::of({std::ssize(starts)}, starts)},
          {"SpanTags", Tensor::of({std::ssize(tags)}, tags)},
          {"SpanOffsets", Tensor::of({std::ssize(bounds)}, bounds)}};
}

TEST(CrfSpans, PassesItsExamples) { EXPECT_EQ(example_failure(span_probability()), ""); }

TEST(CrfSpans, EvenTinyProbabilitiesMatchTheEnumeration) {
  expect_property([] {
    Tensors batch = hostile_batch(5, 4, 4);
    const Tensors want = add_any_spans(batch, pick(0, 1) == 1);
    for (const CallOptions& target : every_target(crf())) {
      RC_ASSERT(difference(span_probability().call(batch, {}, {}, target), want, 1e-8, 1e-40) == "");
      RC_ASSERT(difference(span_probability().call(floats_as(batch, DType::float32), {}, {}, target), want, 1e-6,
                           1e-30) == "");
    }
  });
}

TEST(CrfSpans, ASpanPassesOverStepsThatAreLeftOut) {
  const Tensors batch = two_holed_sequences({3, 5, 1, 0}, {1, 1, 0, 1}, {0, 2, 3, 4, 4});
  for (const CallOptions& target : every_target(crf())) {
    EXPECT_EQ(difference(span_probability().call(batch, {}, {}, target),
                         {{"Probability", Tensor::of<double>({4}, {0.5, 1.0 / 3, 2.0 / 3, 1})}}, 1e-12),
              "");
    EXPECT_EQ(span_probability().call(two_holed_sequences({}, {}, {0}), {}, {}, target).at("Probability").size(), 0);
  }
}

TEST(CrfSpans, ABadSpanIsAnErrorThatSaysWhy) {
  const std::vector<std::pair<Tensors, std::string>> cases = {
      {two_holed_sequences({0, 4}, {0, 0}, {0, 1, 2}), "SpanStarts[1] is 4; a span must start at one of the 6 rows"},
      {two_holed_sequences({2}, {0}, {0, 1}), "SpanStarts[0] is 2; a span must start"},
      {two_holed_sequences({6}, {0}, {0, 1}), "SpanStarts[0] is 6; a span must start"},
      {two_holed_sequences({-1}, {0}, {0, 1}), "SpanStarts[0] is -1; a span must start"},
      {two_holed_sequences({3}, {0, 0, 0}, {0, 3}), "has more tags than the 2 steps"},
      {two_holed_sequences({0}, {0, 2}, {0, 2}), "SpanTags[1] is 2; a span's tag must be from 0 to 1"},
      {two_holed_sequences({0, 0, 0}, {0, 0}, {0, -9, -8, 2}), "SpanOffsets[1] is -9; the offsets must never fall"},
      {two_holed_sequences({0}, {0}, {0, 2}), "SpanOffsets[1] is 2"},
      {two_holed_sequences({0}, {0}, {0, 1, 1}),
       "SpanOffsets has shape [3] but SpanStarts has shape [1]; it must be [2]"}};
  for (const CallOptions& target : every_target(crf())) {
    for (const auto& each : cases)
      EXPECT_THAT(error_of([&] { span_probability().call(each.first, {}, {}, target); }),
                  ::testing::HasSubstr(each.second));
  }
}

}  // namespace
}  // namespace opdock::testing

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "batches.h"

namespace opdock::testing {
namespace {

Tensors with_noise(Tensors batch, int64_t samples) {
  Shape shape = batch.at("Emission").shape();
  shape.pop_back();
  shape.insert(shape.begin(), samples);
  batch["Noise"] = random_uniform(shape, 21);
  return held_by_float32(without(batch, "Label"));
}

std::vector<double> drawn_paths(const Tensors& inputs, const CallOptions& target = {}) {
  return op_under_test("crf_sample").call(inputs, {}, {}, target).at("Paths").to_doubles();
}

// How many deviations Pearson's statistic lies above its mean, over all sequences. Rare paths are pooled.
double chi_square_excess(const Tensors& batch, const std::vector<double>& drawn, int64_t samples) {
  const std::span<const int64_t> offsets = batch.at("Offsets").elements<int64_t>();
  const int64_t tags = batch.at("Emission").shape()[1];
  double statistic = 0;
  double freedom = 0;
  for (size_t sequence = 0; sequence + 1 < offsets.size(); ++sequence) {
    const std::vector<double> surprisals = surprisals_of(all_paths(batch, static_cast<int64_t>(sequence)));
    std::vector<double> seen(surprisals.size());
    for (int64_t sample = 0; sample < samples; ++sample) {
      int64_t number = 0;
      for (int64_t row = offsets[sequence + 1]; row-- > offsets[sequence];)
        number = number * tags + static_cast<int64_t>(drawn[sample * offsets.back() + row]);
      ++seen.at(number);
    }
    double pooled_seen = 0;
    double pooled_expected = 0;
    for (size_t path = 0; path < seen.size(); ++path) {
      if (std::isinf(surprisals[path]) && seen[path] > 0) return HUGE_VAL;
      pooled_seen += seen[path];
      pooled_expected += static_cast<double>(samples) * std::exp(-surprisals[path]);
      if (pooled_expected < 10) continue;
      statistic += std::pow(pooled_seen - pooled_expected, 2) / pooled_expected;
      pooled_seen = pooled_expected = 0;
      freedom += 1;
    }
    freedom -= 1;
  }
  return (statistic - freedom) / std::sqrt(2 * freedom);
}

TEST(CrfSample, PassesItsExamples) { EXPECT_EQ(example_failure(op_under_test("crf_sample")), ""); }

TEST(CrfSample, PassesAChiSquareTestAgainstTheEnumeration) {
  const int64_t samples = on_harness() ? 2000 : 20'000;
  for (const double shift : {0.0, 900.0}) {
    Tensors batch = packed_batch({4, 4, 4, 4, 4, 4, 4, 4, 3, 3, 3, 3, 3, 3, 3, 3, 2, 1}, 3);
    constrain_to_bio(batch, -HUGE_VAL);
    // The likeliest tag of the second step then has almost no way in.
    batch["Emission"].elements<double>()[1] -= shift;
    batch["Emission"].elements<double>()[5] += shift;
    batch = with_noise(batch, samples);
    for (const CallOptions& target : every_target(crf())) {
      for (const DType dtype : {DType::float32, DType::float64})
        EXPECT_LT(chi_square_excess(batch, drawn_paths(floats_as(batch, dtype), target), samples), 4)
            << text_of(target);
    }
    Tensors tilted = batch;
    tilted["Transition"] = Tensor::filled(batch["Transition"].type(), 0);
    EXPECT_GT(chi_square_excess(tilted, drawn_paths(batch), samples), 4);
  }
}

// There are too few draws for rounding to be likely to decide one.
TEST(CrfSample, EveryKernelDrawsTheSamePaths) {
  for (const int64_t tags : {1, 2, 4, 5, 8, 9, 17, 25, 49, 130}) {
    Tensors batch = as_padded(packed_batch(many_lengths(tags < 20 ? 9 : 3), tags, tags));
    batch["Mask"] = random_integers(batch["Label"].shape(), 9, 0, 1).as(DType::boolean);
    batch = with_noise(batch, 2);
    const std::vector<double> want = drawn_paths(batch, {.isa = Isa::baseline});
    for (const CallOptions& target : every_target(crf())) {
      EXPECT_EQ(drawn_paths(batch, target), want) << tags << text_of(target);
      EXPECT_EQ(drawn_paths(floats_as(batch, DType::float32), target), want) << tags << text_of(target);
    }
    for (size_t at = 0; at < want.size(); ++at) {
      const auto row = static_cast<int64_t>(at) % batch["Mask"].size();
      const bool is_live =
          batch["Mask"].elements<bool>()[row] && !std::isnan(batch["Emission"].elements<double>()[row * tags]);
      ASSERT_EQ(want[at] >= 0, is_live);
    }
  }
}

TEST(CrfSample, ALongChainInPiecesHasTheDrawsOfTheUncutOne) {
  for (const double diagonal : {0.0, 4.0, 12.0}) {
    const int64_t steps = on_harness() ? 100 : 20'011;
    Tensors batch = with_noise(packed_batch({steps}, 3), 3);
    for (int64_t tag = 0; tag < 3; ++tag) batch["Transition"].elements<double>()[(2 + tag) * 3 + tag] += diagonal;
    const std::vector<double> want = drawn_paths(with_unreachable_tag(batch));
    for (const CallOptions& target : every_target(crf()))
      EXPECT_EQ(drawn_paths(batch, target), want) << diagonal << text_of(target);
    EXPECT_EQ(drawn_paths(batch, {.threads = 3}), want);
  }
}

TEST(CrfSample, TheEndsOfTheNoiseNeverDrawAForbiddenTag) {
  for (const double noise : {0.0, 1.0}) {
    Tensors batch = with_noise(packed_batch(many_lengths(4), 4), 1);
    batch["Noise"] = Tensor::filled(batch["Noise"].type(), noise);
    for (int64_t at = 0; at < batch["Emission"].size(); at += 4)
      batch["Emission"].elements<double>()[at] = batch["Emission"].elements<double>()[at + 3] = -HUGE_VAL;
    for (const CallOptions& target : every_target(crf()))
      EXPECT_THAT(drawn_paths(floats_as(batch, DType::float32), target), ::testing::Each(1 + noise)) << text_of(target);
  }
}

TEST(CrfSample, ASequenceWithNoDistributionOrNoNoiseHasNoTags) {
  Tensors batch = with_noise(packed_batch({2, 2, 2, 2}, 1), 1);
  batch["Emission"].elements<double>()[1] = -HUGE_VAL;
  batch["Emission"].elements<double>()[2] = NAN;
  batch["Noise"].elements<double>()[4] = NAN;
  for (const CallOptions& target : every_target(crf()))
    EXPECT_THAT(drawn_paths(batch, target), ::testing::ElementsAre(-1, -1, -1, -1, -1, -1, 0, 0)) << text_of(target);
}

TEST(CrfSample, NoiseThatIsNotUniformIsAnError) {
  Tensors batch = with_noise(packed_batch({2, 3}, 2), 2);
  batch["Noise"].elements<double>()[6] = -0.3;
  batch["Noise"].elements<double>()[8] = 1.5;
  for (const CallOptions& target : every_target(crf()))
    EXPECT_THAT(error_of([&] { drawn_paths(batch, target); }),
                ::testing::HasSubstr("Noise[6] is -1; that is rounded outward"));
}

}  // namespace
}  // namespace opdock::testing

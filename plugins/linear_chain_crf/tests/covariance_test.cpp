// The marginals' gradient, the loss's second derivative, the entropy and the expected score.
#include <gtest/gtest.h>

#include <cmath>

#include "properties.h"

namespace opdock::testing {
namespace {

Tensors with(Tensors tensors, const Tensors& more) {
  for (const auto& [name, tensor] : more) tensors[name] = tensor;
  return tensors;
}

Tensor ones_for(const Tensors& batch) {
  return Tensor::filled({DType::float64, {batch.at("Offsets").size() - 1, 1}}, 1);
}

Tensors other_scores(const Tensors& batch) {
  return held_by_float32({{"OtherEmission", random_normal(batch.at("Emission").shape(), 11)},
                          {"OtherTransition", random_normal(batch.at("Transition").shape(), 12)}});
}

// Each sequence's mean of value(sequence, the path's number, its surprisal), under `mean_name`, and the covariances of
// that with each step's tag and each move.
template <class Value>
Tensors enumerated_moments(const Tensors& batch, const std::string& mean_name, const Value& value) {
  const int64_t tags = batch.at("Emission").shape()[1];
  const Tensor means = Tensor::filled(ones_for(batch).type(), 0);
  const Tensor emission = Tensor::filled(batch.at("Emission").type(), 0);
  const Tensor transition = Tensor::filled(batch.at("Transition").type(), 0);
  for (int64_t sequence = 0; sequence < means.size(); ++sequence) {
    const std::vector<ScoredPath> paths = all_paths(batch, sequence);
    const std::vector<double> surprisals = surprisals_of(paths);
    const int64_t first = batch.at("Offsets").elements<int64_t>()[sequence];
    double& mean = means.elements<double>()[sequence];
    for (size_t at = 0; at < paths.size(); ++at) {
      if (std::isfinite(surprisals[at])) mean += std::exp(-surprisals[at]) * value(sequence, at, surprisals[at]);
    }
    for (size_t at = 0; at < paths.size(); ++at) {
      if (!std::isfinite(surprisals[at]) || paths[at].tags.empty()) continue;
      const double slope = std::exp(-surprisals[at]) * (value(sequence, at, surprisals[at]) - mean);
      int64_t from_row = 0;
      for (int64_t step = 0; const int64_t tag : paths[at].tags) {
        emission.elements<double>()[(first + step++) * tags + tag] += slope;
        transition.elements<double>()[std::exchange(from_row, 2 + tag) * tags + tag] += slope;
      }
      transition.elements<double>()[tags + paths[at].tags.back()] += slope;
    }
  }
  return {{mean_name, means}, {"Emission@GRAD", emission}, {"Transition@GRAD", transition}};
}

Tensors enumerated_entropy(const Tensors& batch) {
  return enumerated_moments(batch, "Entropy",
                            [](int64_t /*sequence*/, size_t /*path*/, double surprisal) { return surprisal; });
}

Tensors enumerated_expectation(const Tensors& batch, const Tensors& others) {
  const Tensors scored =
      with(batch, {{"Emission", others.at("OtherEmission")}, {"Transition", others.at("OtherTransition")}});
  std::vector<std::vector<ScoredPath>> values;
  for (int64_t sequence = 0; sequence < ones_for(batch).size(); ++sequence)
    values.push_back(all_paths(scored, sequence));
  return enumerated_moments(batch, "ExpectedScore", [&](int64_t sequence, size_t path, double /*surprisal*/) {
    return values[sequence][path].score;
  });
}

Tensors entropy_inputs(const Tensors& batch) {
  return with(without(batch, "Label"), {{"Entropy@GRAD", ones_for(batch)}});
}
Tensors expectation_inputs(const Tensors& batch, const Tensors& others) {
  return with(with(without(batch, "Label"), others), {{"ExpectedScore@GRAD", ones_for(batch)}});
}

// Of any target, in either precision.
std::string first_difference(const Op& op, const Tensors& inputs, const Tensors& want, double floor = 1,
                             const Attributes& attributes = {}) {
  for (const CallOptions& target : every_target(op)) {
    std::string found = difference(op.call(inputs, attributes, {}, target), want, 1e-9, floor);
    if (found.empty())
      found = difference(op.call(floats_as(inputs, DType::float32), attributes, {}, target), want, 1e-4, floor);
    if (!found.empty()) return text_of(target) + ": " + found;
  }
  return {};
}

std::string difference_from_enumeration(const Tensors& batch) {
  const Tensors others = other_scores(batch);
  return first_difference(op_under_test("crf_entropy_grad"), entropy_inputs(batch), enumerated_entropy(batch)) +
         first_difference(op_under_test("crf_expected_score_grad"), expectation_inputs(batch, others),
                          enumerated_expectation(batch, others));
}

TEST(CrfCovariance, EachOpPassesItsExamples) {
  for (const char* name : {"crf_entropy", "crf_expected_score"}) EXPECT_EQ(example_failure(op_under_test(name)), "");
}

TEST(CrfCovariance, MatchesTheEnumerationOfAllPaths) {
  for (const int64_t tags : {1, 2, 3, 5})
    EXPECT_EQ(difference_from_enumeration(held_by_float32(packed_batch(many_lengths(4), tags, tags, 2))), "") << tags;
}

TEST(CrfCovariance, HostileScoresMatchTheEnumeration) {
  expect_property([] { RC_ASSERT(difference_from_enumeration(hostile_batch(on_harness() ? 4 : 20, 4, 4)) == ""); });
}

TEST(CrfCovariance, GradientsMatchFiniteDifferences) {
  Tensors batch = without(packed_batch({3, 0, 5, 1}, 4), "Label");
  batch["Mask"] = Tensor::of<bool>({9}, {true, false, true, false, true, true, true, false, true});
  EXPECT_EQ(gradient_error(op_under_test("crf_marginals"), batch), "");
  EXPECT_EQ(gradient_error(op_under_test("crf_entropy"), batch), "");
  EXPECT_EQ(gradient_error(op_under_test("crf_expected_score"), with(batch, other_scores(batch))), "");
}

TEST(CrfCovariance, TheSecondDerivativeMatchesFiniteDifferences) {
  Tensors batch = packed_batch({3, 0, 5, 1}, 4);
  for (const char* reduction : {"none", "sum", "mean", "token_mean"})
    EXPECT_EQ(second_derivative_error(crf(), batch, {{"reduction", reduction}}), "");
  Tensors candidates =
      with(without(batch, "Label"), {{"Candidates", random_integers({9, 4}, 3, 0, 1).as(DType::boolean)}});
  for (int64_t row = 0; row < 9; ++row) candidates["Candidates"].elements<bool>()[row * 4 + row % 4] = true;
  EXPECT_EQ(second_derivative_error(crf(), candidates), "");
  batch["Label"].elements<int64_t>()[4] = -1;
  EXPECT_EQ(second_derivative_error(crf(), batch, partly_labelled()), "");
}

TEST(CrfCovariance, TheSecondDerivativeIsTheSameEverywhereAndZeroForAForbiddenPath) {
  Tensors batch = packed_batch(many_lengths(5), 3);
  constrain_to_bio(batch, -HUGE_VAL);
  const std::span<int64_t> labels = batch["Label"].elements<int64_t>();
  labels[0] = 2;
  for (size_t row = 7; row < labels.size(); row += 9) labels[row] = -1;
  const Tensors inputs =
      held_by_float32(with(batch, {{"LogLikelihood@GRAD", random_normal({35, 1}, 4)},
                                   {"Emission@GRAD@GRAD", random_normal(batch["Emission"].shape(), 5)},
                                   {"Transition@GRAD@GRAD", random_normal({5, 3}, 6)}}));
  const Op second = op_under_test("linear_chain_crf_grad").gradient().value();
  const Tensors want = second.call(inputs, partly_labelled());
  EXPECT_EQ(want.at("LogLikelihood@GRAD@GRAD").to_doubles()[1], 0);
  EXPECT_EQ(want.at("Emission@GRAD").to_doubles()[1], 0);
  EXPECT_EQ(first_difference(second, inputs, want, 1, partly_labelled()), "");
}

TEST(CrfCovariance, TheGradientOfLogZAloneIsTheMarginals) {
  for (const int64_t tags : {3, 40}) {
    const Tensors batch = held_by_float32(with(without(packed_batch(many_lengths(5), tags), "Label"),
                                               {{"LogPartition@GRAD", random_normal({35, 1}, 4)}}));
    const Op gradient = op_under_test("crf_marginals_grad");
    const Tensors by_covariances =
        gradient.call(with(batch, {{"Marginals@GRAD", Tensor::filled(batch.at("Emission").type(), 0)}}));
    EXPECT_EQ(first_difference(gradient, batch, by_covariances), "");
  }
}

TEST(CrfCovariance, AllKernelsAgreeAtEveryTileSize) {
  for (const int64_t tags : {4, 6, 7, 8, 9, 11, 12, 13, 17, 25, 33, 65, 97, 130, 259}) {
    if (on_harness() && tags > 9 && tags != 33 && tags != 259) continue;
    const Tensors batch = without(packed_batch(tags < 30      ? many_lengths(9)
                                               : on_harness() ? std::vector<int64_t>{3, 1}
                                                              : many_lengths(3),
                                               tags, tags),
                                  "Label");
    SCOPED_TRACE(tags);
    EXPECT_EQ(disagreement(op_under_test("crf_marginals"), batch, {}, 1e-4), "");
    EXPECT_EQ(disagreement(op_under_test("crf_entropy"), batch, {}, 1e-4), "");
    EXPECT_EQ(disagreement(op_under_test("crf_expected_score"), with(batch, other_scores(batch)), {}, 1e-4), "");
  }
}

TEST(CrfCovariance, PaddingAndHolesAreNeverRead) {
  Tensors batch = as_padded(packed_batch(many_lengths(11), 6));
  batch["Mask"] = random_integers(batch["Label"].shape(), 9, 0, 1).as(DType::boolean);
  batch.erase("Label");
  EXPECT_EQ(disagreement(op_under_test("crf_entropy"), batch, {}, 1e-4), "");
  EXPECT_EQ(
      disagreement(op_under_test("crf_expected_score"), with(batch, {{"OtherEmission", batch["Emission"]}}), {}, 1e-4),
      "");
  EXPECT_TRUE(std::ranges::all_of(op_under_test("crf_entropy").call(batch).at("Entropy").to_doubles(),
                                  [](double each) { return each >= 0; }));
}

Tensors without_last_tag(Tensors results) {
  for (auto& [name, tensor] : results) {
    if (!name.ends_with("@GRAD")) continue;
    const int64_t tags = tensor.shape()[1] - 1;
    const Tensor narrower({DType::float64, {tensor.shape()[0] - (name.ends_with("Emission@GRAD") ? 0 : 1), tags}});
    for (int64_t row = 0; row < narrower.shape()[0]; ++row)
      std::copy_n(&tensor.elements<double>()[row * (tags + 1)], tags, &narrower.elements<double>()[row * tags]);
    tensor = narrower;
  }
  return results;
}

// The heavier the diagonal, the later the pieces forget where they began.
TEST(CrfCovariance, ALongChainInPiecesMatchesTheLogProducts) {
  for (const double diagonal : {0.0, 4.0, 12.0}) {
    Tensors batch = packed_batch({on_harness() ? 100 : 20'011, 3}, 3);
    for (int64_t tag = 0; tag < 3; ++tag) batch["Transition"].elements<double>()[(2 + tag) * 3 + tag] += diagonal;
    batch = held_by_float32(batch);
    SCOPED_TRACE(diagonal);
    for (const auto& [name, inputs] :
         {std::pair("crf_entropy_grad", entropy_inputs(batch)),
          std::pair("crf_expected_score_grad", expectation_inputs(batch, other_scores(batch)))}) {
      const Op op = op_under_test(name);
      Tensors want = without_last_tag(op.call(with_unreachable_tag(inputs)));
      // Each move's slope is a sum over all steps, whose terms cancel.
      EXPECT_EQ(first_difference(op, inputs, {{"Transition@GRAD", want.extract("Transition@GRAD").mapped()}}, 100), "");
      EXPECT_EQ(first_difference(op, inputs, want), "");
      EXPECT_EQ(difference_in_bits(op.call(inputs, {}, {}, {.threads = 3}), op.call(inputs)), "");
    }
  }
}

TEST(CrfEntropy, KeepsItsDigitsForAVerySureModel) {
  for (const double margin : {4.0, 12.0, 30.0, 70.0}) {
    Tensors batch = packed_batch({5, 3, 1}, 3);
    constrain_to_bio(batch, -HUGE_VAL);
    for (int64_t row = 0; row < 9; ++row)
      batch["Emission"].elements<double>()[row * 3 + batch["Label"].elements<int64_t>()[row]] += margin;
    batch = held_by_float32(batch);
    const Tensors want = enumerated_entropy(batch);
    const double least = std::ranges::min(want.at("Entropy").to_doubles());
    ASSERT_GT(least, 0);
    EXPECT_EQ(first_difference(op_under_test("crf_entropy_grad"), entropy_inputs(batch), want, least), "") << margin;
  }
}

// As the loss -log(a marginal) sends back.
TEST(CrfCovariance, AHugeValueOnAnUnlikelyTagCostsTheOthersNoDigits) {
  for (const double gap : {14.0, 60.0}) {
    Tensors batch = packed_batch(std::vector<int64_t>(9, 4), 2);
    batch["Transition"] = Tensor::of<double>({4, 2}, {0, 0, 0, 0, 0, -gap, -gap, 0});
    Tensors others = other_scores(batch);
    for (int64_t first = 0; first < 72; first += 8) {
      batch["Emission"].elements<double>()[first + 7] = 2 * gap;
      others["OtherEmission"].elements<double>()[first + 2] = std::exp(gap);
    }
    batch = held_by_float32(batch);
    others = held_by_float32(others);
    EXPECT_EQ(first_difference(op_under_test("crf_expected_score_grad"), expectation_inputs(batch, others),
                               enumerated_expectation(batch, others)),
              "")
        << gap;
  }
}

TEST(CrfExpectedScore, AnInfiniteScoreCountsOnlyWhereAPathCanGo) {
  Tensors batch = packed_batch({3, 3}, 3);
  constrain_to_bio(batch, -HUGE_VAL);
  batch = held_by_float32(batch);
  Tensors others = other_scores(batch);
  Tensors want = enumerated_expectation(batch, others);
  others["OtherEmission"].elements<double>()[2] = -HUGE_VAL;
  others["OtherTransition"].elements<double>()[2 * 3 + 2] = NAN;
  const Op op = op_under_test("crf_expected_score_grad");
  EXPECT_EQ(first_difference(op, expectation_inputs(batch, others), want), "");

  // This tag's probability is too small for a double, but it is not 0.
  batch["Emission"].elements<double>()[12] = -5000;
  others["OtherEmission"].elements<double>()[12] = -HUGE_VAL;
  want.erase("Transition@GRAD");
  want["ExpectedScore"].elements<double>()[1] = -HUGE_VAL;
  std::ranges::fill(want["Emission@GRAD"].elements<double>().subspan(9), 0);
  EXPECT_EQ(first_difference(op, expectation_inputs(batch, others), want), "");
}

TEST(CrfEntropy, ANaNOrALackOfPathsAffectsOnlyItsOwnSequence) {
  Tensors batch = held_by_float32(packed_batch(std::vector<int64_t>(20, 3), 4));
  std::ranges::fill(batch["Emission"].elements<double>().subspan(40, 4), -HUGE_VAL);
  Tensors want = without(enumerated_entropy(batch), "Transition@GRAD");
  ASSERT_EQ(want["Entropy"].to_doubles()[3], 0);
  batch["Emission"].elements<double>()[17] = NAN;
  want["Entropy"].elements<double>()[1] = NAN;
  std::ranges::fill(want["Emission@GRAD"].elements<double>().subspan(12, 12), NAN);
  EXPECT_EQ(first_difference(op_under_test("crf_entropy_grad"), entropy_inputs(batch), want), "");
}

}  // namespace
}  // namespace opdock::testing

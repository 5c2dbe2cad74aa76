#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>

namespace opdock::testing {
namespace {

Op cross_entropy() { return op_under_test("label_smooth_cross_entropy"); }

Tensors rows_of(int64_t rows, int64_t classes) {
  Tensors inputs = {{"Logits", random_normal({rows, classes}, 1, 3)},
                    {"Label", random_integers({rows}, 2, 0, classes - 1)}};
  if (rows > 1) inputs["Label"].elements<int64_t>()[1] = -100;
  return inputs;
}

TEST(CrossEntropy, PassesItsExamples) { EXPECT_EQ(example_failure(cross_entropy()), ""); }

TEST(CrossEntropy, IsTheSmoothedTargetTimesTheLogSoftmax) {
  constexpr int64_t kClasses = 2500;
  Tensors inputs = rows_of(1, kClasses);
  inputs["PriorDist"] = random_uniform({kClasses}, 3, 0, 1e-3);
  const std::vector<double> logits = inputs["Logits"].to_doubles();
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit);
  double want = 0.75 * (std::log(sum) - logits[inputs["Label"].elements<int64_t>()[0]]);
  for (int64_t at = 0; at < kClasses; ++at)
    want += 0.25 * inputs["PriorDist"].elements<double>()[at] * (std::log(sum) - logits[at]);
  EXPECT_NEAR(cross_entropy().call(inputs, {{"epsilon", 0.25}}).at("Loss").to_doubles()[0], want, 1e-11);
}

TEST(CrossEntropy, GradientsMatchFiniteDifferences) {
  Tensors inputs = rows_of(4, 7);
  for (const char* reduction : {"none", "sum", "mean"})
    EXPECT_EQ(gradient_error(cross_entropy(), inputs, {{"epsilon", 0.2}, {"reduction", reduction}}), "");
  inputs["PriorDist"] = random_uniform({7}, 3);
  EXPECT_EQ(gradient_error(cross_entropy(), inputs, {{"epsilon", 0.2}}), "");
}

Op soft_cross_entropy() { return op_under_test("soft_cross_entropy"); }

// The classes lie along axis 1.
Tensors weighted_images(int64_t classes, int64_t pixels, bool soft) {
  Tensors inputs = {{"Logits", random_normal({2, classes, pixels}, 1, 3)}, {"Weight", random_uniform({classes}, 4)}};
  if (soft) inputs["Target"] = random_uniform({2, classes, pixels}, 2);
  if (!soft) inputs["Label"] = random_integers({2, pixels}, 2, -1, classes - 1);
  return inputs;
}

Attributes for_images(bool soft, const char* reduction) {
  Attributes attributes = {{"axis", int64_t{1}}, {"epsilon", 0.2}, {"reduction", reduction}};
  if (!soft) attributes["ignore_index"] = int64_t{-1};
  return attributes;
}

TEST(CrossEntropy, BothDerivativesHoldWithWeightsOnAnyAxis) {
  EXPECT_EQ(example_failure(soft_cross_entropy()), "");
  for (const bool soft : {false, true}) {
    const Op op = soft ? soft_cross_entropy() : cross_entropy();
    for (const CallOptions& target : every_target(op)) {
      for (const char* reduction : {"none", "mean"}) {
        EXPECT_EQ(gradient_error(op, weighted_images(3, 2, soft), for_images(soft, reduction), target), "");
        EXPECT_EQ(second_derivative_error(op, weighted_images(3, 2, soft), for_images(soft, reduction), target), "");
      }
    }
    for (const int64_t pixels : {3, 50})
      EXPECT_EQ(disagreement(op, weighted_images(21, pixels, soft), for_images(soft, "mean")), "");
  }
}

TEST(CrossEntropy, ItsGradientOpStillTakesTheUpstreamGradientFourth) {
  EXPECT_EQ(index_of(cross_entropy().gradient().value().schema().inputs, "Loss@GRAD"), 3);
}

TEST(CrossEntropy, AllKernelsAgree) {
  for (const auto& [rows, classes] :
       {std::pair(0, 3), std::pair(1, 1), std::pair(300, 17), std::pair(3, 2051), std::pair(2, 9001)}) {
    Tensors inputs = rows_of(rows, classes);
    EXPECT_EQ(disagreement(cross_entropy(), inputs, {{"epsilon", 0.1}, {"reduction", "mean"}}), "");
    inputs["PriorDist"] = random_uniform({classes}, 3, 0, 2.0 / classes);
    EXPECT_EQ(disagreement(cross_entropy(), inputs, {{"epsilon", 0.1}}), "");
  }
}

TEST(CrossEntropy, HalfLogitsGiveTheFloat32ResultsWithManyClasses) {
  for (const CallOptions& target : every_target(cross_entropy())) {
    for (const DType dtype : {DType::float16, DType::bfloat16}) {
      const Tensors half = floats_as(rows_of(3, 128'000), dtype);
      Tensors want = values_and_gradients(cross_entropy(), floats_as(half, DType::float32), {{"epsilon", 0.1}}, target);
      want["Logits@GRAD"] = want["Logits@GRAD"].as(dtype);
      EXPECT_EQ(difference_in_bits(values_and_gradients(cross_entropy(), half, {{"epsilon", 0.1}}, target), want), "")
          << text_of(target);
    }
  }
}

TEST(CrossEntropy, AMaskedClassCostsNothingUnlessTheTargetHoldsIt) {
  Tensors inputs = {{"Logits", Tensor::of<float>({3, 3}, {0, 0, -INFINITY, NAN, 0, 0, NAN, 0, 0})},
                    {"Label", Tensor::of<int32_t>({3}, {0, 1, -100})}};
  const auto want = [](double first) { return Tensors{{"Loss", Tensor::of<double>({3}, {first, NAN, 0})}}; };
  for (const CallOptions& target : every_target(cross_entropy())) {
    inputs.erase("PriorDist");
    EXPECT_EQ(difference(cross_entropy().call(inputs, {}, {}, target), want(std::log(2)), 1e-6), "");
    EXPECT_EQ(difference(cross_entropy().call(inputs, {{"epsilon", 0.1}}, {}, target), want(INFINITY), 1e-6), "");
    inputs["PriorDist"] = Tensor::of<float>({3}, {0.5, 0.5, 0});
    EXPECT_EQ(difference(cross_entropy().call(inputs, {{"epsilon", 0.1}}, {}, target), want(std::log(2)), 1e-6), "");
  }
}

TEST(CrossEntropy, ABadLabelIsNamed) {
  Tensors inputs = rows_of(3, 4);
  inputs["Label"] = Tensor::of<int64_t>({3}, {0, 4, -1});
  for (const CallOptions& target : every_target(cross_entropy())) {
    EXPECT_EQ(error_of([&] { cross_entropy().call(inputs, {}, {}, target); }),
              "label_smooth_cross_entropy 1.1.1: Label[1] is 4; a label must be a class from 0 to 3, or ignore_index");
  }
}

}  // namespace
}  // namespace opdock::testing

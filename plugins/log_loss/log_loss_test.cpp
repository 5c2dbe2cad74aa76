#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>
#include <utility>

namespace opdock::testing {
namespace {

Op log_loss() { return op_under_test("log_loss"); }
Op with_logits() { return op_under_test("log_loss_with_logits"); }

Tensors probabilities(int64_t size) {
  return {{"Predicted", random_uniform({size}, 1, 0.02, 0.98)}, {"Labels", random_uniform({size}, 2)}};
}
Tensors logits(int64_t size) {
  return {{"Logits", random_normal({size}, 1, 5)}, {"Labels", random_uniform({size}, 2)}};
}

TEST(LogLoss, PassesItsExamples) {
  EXPECT_EQ(example_failure(log_loss()), "");
  EXPECT_EQ(example_failure(with_logits()), "");
}

TEST(LogLoss, GradientsMatchFiniteDifferences) {
  for (const char* reduction : {"none", "sum", "mean"}) {
    EXPECT_EQ(gradient_error(log_loss(), probabilities(30), {{"reduction", reduction}}), "");
    EXPECT_EQ(gradient_error(with_logits(), logits(30), {{"reduction", reduction}}), "");
  }
}

TEST(LogLoss, AllKernelsAgree) {
  for (const int64_t size : {0, 1, 19, 40'001}) {
    for (const char* reduction : {"none", "mean"}) {
      EXPECT_EQ(disagreement(log_loss(), probabilities(size), {{"reduction", reduction}}), "") << size;
      EXPECT_EQ(disagreement(with_logits(), logits(size), {{"reduction", reduction}}), "") << size;
    }
  }
}

TEST(LogLoss, TheEdgesOfTheLogarithmAreRight) {
  const Tensors inputs = {{"Predicted", Tensor::of<double>({7}, {0, 1, 0, 1, -1, NAN, 0x1p-140})},
                          {"Labels", Tensor::of<double>({7}, {0, 1, 1, 0, 1, 1, 1})}};
  const Tensors want = {{"Loss", Tensor::of<double>({7}, {0, 0, INFINITY, INFINITY, NAN, NAN, 140 * std::log(2)})}};
  for (const CallOptions& target : every_target(log_loss())) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      EXPECT_EQ(difference(log_loss().call(floats_as(inputs, dtype), {{"epsilon", 0.0}}, {}, target), want, 1e-6), "")
          << text_of(target);
    }
  }
}

TEST(LogLoss, LogarithmsAreRightToTheLastDigitsInEveryBinade) {
  std::vector<float> values;
  double value = 0x1p-149;
  while (value < 3e38) values.push_back(static_cast<float>(std::exchange(value, value * 1.003)));
  const Tensor predicted = Tensor::of({std::ssize(values)}, values);
  const Tensor want = predicted.as(DType::float64);
  for (double& each : want.elements<double>()) each = -std::log(each);
  const Tensors inputs = {{"Predicted", predicted}, {"Labels", Tensor::filled(predicted.type(), 1)}};
  for (const CallOptions& target : every_target(log_loss()))
    EXPECT_EQ(difference(log_loss().call(inputs, {{"epsilon", 0.0}}, {}, target), {{"Loss", want}}, 2.4e-7, 0), "")
        << text_of(target);
}

TEST(LogLossWithLogits, IsRightToTheLastDigits) {
  const Tensor given = random_uniform({20'000}, 1, -80, 20).as(DType::float32);
  const Tensor want = given.as(DType::float64);
  for (double& each : want.elements<double>()) each = std::log1p(std::exp(each));
  const Tensors inputs = {{"Logits", given}, {"Labels", Tensor::filled(given.type(), 0)}};
  for (const CallOptions& target : every_target(with_logits()))
    EXPECT_EQ(difference(with_logits().call(inputs, {}, {}, target), {{"Loss", want}}, 4e-7, 0), "") << text_of(target);
}

TEST(LogLossWithLogits, TinyLossesKeepTheirDigits) {
  const Tensors inputs = {{"Logits", Tensor::of<float>({5}, {-20, 60, INFINITY, -INFINITY, NAN})},
                          {"Labels", Tensor::of<float>({5}, {0, 1, 1, 1, 0})}};
  const Tensors want = {
      {"Loss", Tensor::of<double>({5}, {std::log1p(std::exp(-20)), std::exp(-60), 0, INFINITY, NAN})}};
  for (const CallOptions& target : every_target(with_logits())) {
    EXPECT_EQ(difference(with_logits().call(inputs, {}, {}, target), want, 1e-6, 0), "") << text_of(target);
  }
}

TEST(WeightedLogLoss, BothDerivativesHoldAndAllKernelsAgree) {
  const Op op = op_under_test("weighted_log_loss_with_logits");
  EXPECT_EQ(example_failure(op), "");
  Tensors inputs = {{"Logits", random_normal({9}, 1, 3)}, {"Labels", random_uniform({9}, 2)}};
  inputs["Logits"].elements<double>()[0] = 0;
  for (const char* weight : {"PosWeight", "Weight"}) {
    inputs[weight] = random_uniform({9}, inputs.size(), 0, 3);
    EXPECT_EQ(disagreement(op, inputs, {{"reduction", "mean"}}), "");
    EXPECT_EQ(disagreement(op, inputs), "");
    for (const CallOptions& target : every_target(op)) {
      EXPECT_EQ(gradient_error(op, inputs, {}, target), "");
      EXPECT_EQ(second_derivative_error(op, inputs, {{"reduction", "mean"}}, target), "");
    }
  }
}

}  // namespace
}  // namespace opdock::testing

#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>

namespace opdock::testing {
namespace {

Op huber_loss() { return op_under_test("huber_loss"); }
Tensors random_inputs(const Shape& shape) {
  return {{"X", random_normal(shape, 1, 2)}, {"Y", random_normal(shape, 2, 2)}};
}

TEST(HuberLoss, PassesItsExamples) { EXPECT_EQ(example_failure(huber_loss()), ""); }

TEST(HuberLoss, GradientsMatchFiniteDifferences) {
  for (const char* reduction : {"none", "sum", "mean"}) {
    EXPECT_EQ(gradient_error(huber_loss(), random_inputs({5, 7}), {{"delta", 1.5}, {"reduction", reduction}}), "");
  }
}

TEST(HuberLoss, AllKernelsAgree) {
  for (const int64_t size : {0, 1, 19, 70'001}) {
    for (const char* reduction : {"none", "mean"}) {
      EXPECT_EQ(disagreement(huber_loss(), random_inputs({size}), {{"reduction", reduction}}), "") << size;
    }
  }
}

TEST(HuberLoss, HugeAndMissingValuesStayInTheirOwnElements) {
  const Tensors inputs = {{"X", Tensor::of<float>({4}, {0, 0, 0, 0})},
                          {"Y", Tensor::of<float>({4}, {2, 1e30F, -INFINITY, NAN})}};
  const Tensors want = {{"Out", Tensor::of<double>({4}, {2, 2e30, INFINITY, NAN})}};
  for (const CallOptions& target : every_target(huber_loss())) {
    EXPECT_EQ(difference(huber_loss().call(inputs, {{"delta", 2.0}}, {}, target), want, 1e-6), "") << text_of(target);
  }
}

TEST(HuberLoss, TakesHalfPredictionsWithFloatTargets) {
  const Tensors inputs = {{"X", Tensor::of<float>({2}, {1, 5}).as(DType::bfloat16)},
                          {"Y", Tensor::of<float>({2}, {1.001F, 0})}};
  for (const CallOptions& target : every_target(huber_loss())) {
    const Tensors got = values_and_gradients(huber_loss(), inputs, {}, target);
    EXPECT_EQ(difference(got, {{"Out", Tensor::of<double>({2}, {5e-7, 4.5})}}, 1e-3, 0), "");
    EXPECT_EQ(got.at("Out").dtype(), DType::float32);
    EXPECT_EQ(got.at("X@GRAD").dtype(), DType::bfloat16);
    EXPECT_EQ(got.at("Y@GRAD").dtype(), DType::float32);
  }
}

TEST(HuberLoss, NothingBroadcasts) {
  const Tensors inputs = {{"X", random_normal({4, 1}, 1)}, {"Y", random_normal({4}, 2)}};
  EXPECT_EQ(error_of([&] { huber_loss().call(inputs); }),
            "huber_loss 1.1.0: Y has shape [4] but X has [4, 1]; they must match");
}

}  // namespace
}  // namespace opdock::testing

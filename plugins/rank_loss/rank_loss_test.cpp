#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>

namespace opdock::testing {
namespace {

Op rank_loss() { return op_under_test("rank_loss"); }

Tensors pairs(int64_t count) {
  return {{"Label", random_uniform({count, 1}, 1)},
          {"Left", random_normal({count, 1}, 2, 3)},
          {"Right", random_normal({count, 1}, 3, 3)}};
}

TEST(RankLoss, PassesItsExamples) { EXPECT_EQ(example_failure(rank_loss()), ""); }

TEST(RankLoss, GradientsMatchFiniteDifferences) {
  for (const char* reduction : {"none", "sum", "mean"})
    EXPECT_EQ(gradient_error(rank_loss(), pairs(30), {{"reduction", reduction}}), "");
}

TEST(RankLoss, AllKernelsAgree) {
  for (const int64_t count : {0, 1, 19, 40'001}) {
    for (const char* reduction : {"none", "mean"})
      EXPECT_EQ(disagreement(rank_loss(), pairs(count), {{"reduction", reduction}}), "") << count;
  }
}

TEST(RankLoss, LargeMarginsNeitherOverflowNorLoseDigits) {
  const Tensors inputs = {{"Label", Tensor::of<float>({4}, {0, 1, 1, 1})},
                          {"Left", Tensor::of<float>({4}, {2000, -100, 60, INFINITY})},
                          {"Right", Tensor::of<float>({4}, {0, 0, 0, 0})},
                          {"Out@GRAD", Tensor::of<float>({4}, {1, 1, 1, 1})}};
  const Tensors want = {{"Out", Tensor::of<double>({4}, {2000, 100, std::exp(-60), 0})},
                        {"Left@GRAD", Tensor::of<double>({4}, {1, -1, -std::exp(-60), 0})}};
  for (const CallOptions& target : every_target(rank_loss())) {
    EXPECT_EQ(difference(op_under_test("rank_loss_grad").call(inputs, {}, {}, target), want, 1e-6, 0), "")
        << text_of(target);
  }
}

}  // namespace
}  // namespace opdock::testing

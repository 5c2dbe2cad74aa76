// `opdock check` needs no test from you. This file is for what only you know about the op.
#include <gtest/gtest.h>
#include <opdock/testing.h>

namespace opdock::testing {
namespace {

TEST(Loss, PassesItsExamples) { EXPECT_EQ(example_failure(op_under_test("my_loss")), ""); }

TEST(Loss, IsZeroWhereThePredictionIsRight) {
  const Tensor values = random_normal({100}, 1);
  const Tensors got = op_under_test("my_loss").call({{"X", values}, {"Y", values}}, {{"reduction", "sum"}});
  EXPECT_EQ(got.at("Out").to_doubles()[0], 0);
}

}  // namespace
}  // namespace opdock::testing

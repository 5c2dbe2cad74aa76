// `opdock check` needs no test from you. This file is for what only you know about the op.
#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <numeric>

namespace opdock::testing {
namespace {

TEST(RowOp, PassesItsExamples) { EXPECT_EQ(example_failure(op_under_test("my_loss")), ""); }

TEST(RowOp, GivesARowThatSumsToZero) {
  const std::vector<double> row =
      op_under_test("my_loss").call({{"X", random_normal({100}, 1)}}).at("Out").to_doubles();
  EXPECT_NEAR(std::accumulate(row.begin(), row.end(), 0.0), 0, 1e-12);
}

}  // namespace
}  // namespace opdock::testing

#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>

namespace opdock::testing {
namespace {

Op query_rank_loss() { return op_under_test("query_rank_loss"); }

Tensors queries(const std::vector<int64_t>& offsets) {
  return {{"Score", random_normal({offsets.back(), 1}, 1, 2)},
          {"Relevance", random_integers({offsets.back()}, 2, 0, 3).as(DType::float64)},
          {"Offsets", Tensor::of({std::ssize(offsets)}, offsets)}};
}

TEST(QueryRankLoss, PassesItsExamples) { EXPECT_EQ(example_failure(query_rank_loss()), ""); }

TEST(QueryRankLoss, IsRankLossSummedOverTheOrderedPairs) {
  const Tensors inputs = queries({0, 600});
  const std::vector<double> scores = inputs.at("Score").to_doubles();
  const std::vector<double> relevances = inputs.at("Relevance").to_doubles();
  std::vector<double> left;
  std::vector<double> right;
  for (size_t pair = 0; pair < size_t{600} * 600; ++pair) {
    if (relevances[pair / 600] <= relevances[pair % 600]) continue;
    left.push_back(scores[pair / 600]);
    right.push_back(scores[pair % 600]);
  }
  const Shape shape = {std::ssize(left)};
  const Tensors pairs = {{"Label", Tensor::filled({DType::float64, shape}, 1)},
                         {"Left", Tensor::of(shape, left)},
                         {"Right", Tensor::of(shape, right)}};
  EXPECT_EQ(difference(query_rank_loss().call(inputs, {{"reduction", "sum"}}),
                       op_under_test("rank_loss").call(pairs, {{"reduction", "sum"}}), 1e-12),
            "");
}

TEST(QueryRankLoss, GradientsMatchFiniteDifferences) {
  for (const char* weighting : {"none", "ndcg"}) {
    for (const char* reduction : {"none", "mean"}) {
      EXPECT_EQ(gradient_error(query_rank_loss(), queries({0, 1, 1, 9, 30}),
                               {{"weighting", weighting}, {"reduction", reduction}}),
                "");
    }
  }
}

TEST(QueryRankLoss, AllKernelsAgree) {
  for (const char* weighting : {"none", "ndcg"}) {
    for (const auto& offsets : {std::vector<int64_t>{0}, {0, 0, 0}, {0, 1, 1, 18, 21, 560, 560}}) {
      EXPECT_EQ(disagreement(query_rank_loss(), queries(offsets), {{"weighting", weighting}}, 1e-4), "");
    }
  }
}

TEST(QueryRankLoss, BadOffsetsAreNamed) {
  Tensors inputs = queries({0, 5});
  inputs["Offsets"] = Tensor::of<int32_t>({4}, {0, 4, 2, 5});
  for (const CallOptions& target : every_target(query_rank_loss())) {
    EXPECT_EQ(error_of([&] {
                query_rank_loss().call(inputs, {{"weighting", "ndcg"}}, {}, target);
              }),
              "query_rank_loss 1.1.0: Offsets[2] is 2; the offsets must never fall, and the one before is 4");
  }
}

}  // namespace
}  // namespace opdock::testing

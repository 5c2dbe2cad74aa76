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

TEST(QueryRankLoss, PaddedListsGiveWhatPackedOnesDoWhateverThePaddingHolds) {
  const Tensors packed = {{"Score", Tensor::of<double>({5}, {1, 3, 2, 0, 4})},
                          {"Relevance", Tensor::of<double>({5}, {2, 0, 1, 1, 0})},
                          {"Offsets", Tensor::of<int64_t>({4}, {0, 3, 3, 5})}};
  const auto padded = [](const std::vector<double>& rows, double padding, bool with_hole) {
    std::vector<double> lists(12, padding);
    const std::vector<int> places = {0, with_hole ? 2 : 1, with_hole ? 3 : 2, 8, 9};
    for (size_t row = 0; row < rows.size(); ++row) lists[places[row]] = rows[row];
    return Tensor::of({3, 4}, lists);
  };
  for (const CallOptions& target : every_target(query_rank_loss())) {
    for (const char* weighting : {"none", "ndcg"}) {
      const Tensors want = values_and_gradients(query_rank_loss(), packed, {{"weighting", weighting}}, target);
      for (const double padding : {7.0, HUGE_VAL, double{NAN}}) {
        for (const bool by_mask : {false, true}) {
          Tensors inputs = {{"Score", padded(packed.at("Score").to_doubles(), padding, by_mask)},
                            {"Relevance", padded(packed.at("Relevance").to_doubles(), padding, by_mask)}};
          if (by_mask) inputs["Mask"] = padded({1, 1, 1, 1, 1}, 0, true).as(DType::boolean);
          if (!by_mask) inputs["Length"] = Tensor::of<int32_t>({3}, {3, 0, 2});
          const Tensors got = values_and_gradients(query_rank_loss(), inputs, {{"weighting", weighting}}, target);
          EXPECT_EQ(difference(got, {{"Out", want.at("Out")}}, 1e-12), "");
          EXPECT_EQ(gradient_error(query_rank_loss(), inputs, {{"weighting", weighting}}, target), "");
        }
      }
    }
  }
}

TEST(QueryRankLoss, AColumnWithoutOffsetsAndABadLengthAreNamed) {
  Tensors inputs = queries({0, 2});
  inputs.erase("Offsets");
  EXPECT_EQ(error_of([&] { query_rank_loss().call(inputs); }),
            "query_rank_loss 1.2.0: Score has shape [2, 1]; give Offsets with it, or else padded lists as [queries, "
            "documents]");
  inputs = {{"Score", random_normal({2, 3}, 1)},
            {"Relevance", random_normal({2, 3}, 2)},
            {"Length", Tensor::of<int64_t>({2}, {3, 4})}};
  for (const CallOptions& target : every_target(query_rank_loss())) {
    EXPECT_EQ(error_of([&] { values_and_gradients(query_rank_loss(), inputs, {}, target); }),
              "query_rank_loss 1.2.0: Length[1] is 4; a length must be from 0 to 3");
  }
}

TEST(QueryRankLoss, ItsGradientOpStillTakesTheUpstreamGradientFourth) {
  EXPECT_EQ(index_of(query_rank_loss().gradient().value().schema().inputs, "Out@GRAD"), 3);
}

TEST(QueryRankLoss, BadOffsetsAreNamed) {
  Tensors inputs = queries({0, 5});
  inputs["Offsets"] = Tensor::of<int32_t>({4}, {0, 4, 2, 5});
  for (const CallOptions& target : every_target(query_rank_loss())) {
    EXPECT_EQ(error_of([&] {
                query_rank_loss().call(inputs, {{"weighting", "ndcg"}}, {}, target);
              }),
              "query_rank_loss 1.2.0: Offsets[2] is 2; the offsets must never fall, and the one before is 4");
  }
}

}  // namespace
}  // namespace opdock::testing

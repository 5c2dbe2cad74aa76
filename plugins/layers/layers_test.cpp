#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>

namespace opdock::testing {
namespace {

std::map<std::string, Tensors> small_calls() {
  const Tensor x = random_normal({5, 3}, 1, 2);
  return {{"linear", {{"X", x}, {"Weight", random_normal({3, 4}, 2)}, {"Bias", random_normal({4}, 3)}}},
          {"feature_sum", {{"Table", random_normal({6, 19}, 2)}, {"Ids", random_integers({9, 4}, 3, -1, 5)}}},
          {"sigmoid", {{"X", x}}},
          {"softmax", {{"X", x}}},
          {"scale", {{"X", x}}},
          {"add", {{"X", x}, {"Y", random_normal({5, 3}, 2)}}}};
}

TEST(Layers, PassTheirExamplesAndMatchFiniteDifferences) {
  for (const auto& [name, inputs] : small_calls()) {
    SCOPED_TRACE(name);
    EXPECT_EQ(example_failure(op_under_test(name)), "");
    EXPECT_EQ(gradient_error(op_under_test(name), inputs), "");
    EXPECT_EQ(disagreement(op_under_test(name), inputs), "");
  }
}

TEST(Linear, IsRightAcrossTiles) {
  constexpr int64_t kRows = 101;
  constexpr int64_t kDepth = 200;
  constexpr int64_t kColumns = 97;
  const Tensors inputs = {{"X", random_normal({kRows, kDepth}, 1)}, {"Weight", random_normal({kDepth, kColumns}, 2)}};
  const std::vector<double> x = inputs.at("X").to_doubles();
  const std::vector<double> weight = inputs.at("Weight").to_doubles();
  std::vector<double> product(kRows * kColumns);
  for (int64_t at = 0; at < kRows * kColumns; ++at) {
    for (int64_t inner = 0; inner < kDepth; ++inner)
      product[at] += x[at / kColumns * kDepth + inner] * weight[inner * kColumns + at % kColumns];
  }
  EXPECT_EQ(difference(op_under_test("linear").call(inputs), {{"Out", Tensor::of({kRows, kColumns}, product)}}, 1e-12),
            "");
  EXPECT_EQ(disagreement(op_under_test("linear"), inputs, {}, 1e-4), "");
}

// Its vectors overlap in a different way at each width.
TEST(SparseLinear, IsLinearAtEveryWidth) {
  const Tensor matrix = Tensor::of<double>({3, 4}, {0, 2, 0, -1, 0, 0, 0, 0, 5, 0.5, 0, 0});
  for (int64_t width = 1; width < 90; ++width) {
    SCOPED_TRACE(width);
    Tensors inputs = {{"X", matrix}, {"Weight", random_normal({4, width}, 1)}, {"Bias", random_normal({width}, 2)}};
    const Tensors dense = op_under_test("linear").call(inputs);
    inputs["X"] = Tensor::of<double>({5}, {2, -1, 3, 0.5, 2});
    inputs["Ids"] = Tensor::of<int32_t>({5}, {1, 3, 0, 1, 0});
    inputs["Offsets"] = Tensor::of<int64_t>({4}, {0, 2, 2, 5});
    EXPECT_EQ(difference(op_under_test("sparse_linear").call(inputs), dense, 1e-13), "");
    EXPECT_EQ(gradient_error(op_under_test("sparse_linear"), inputs), "");
    EXPECT_EQ(disagreement(op_under_test("sparse_linear"), inputs), "");
  }
  EXPECT_EQ(example_failure(op_under_test("sparse_linear")), "");
}

TEST(Layers, DoNotOverflow) {
  const Tensors inputs = {{"X", Tensor::of<double>({3}, {-700, 1e4, -HUGE_VAL})}};
  const auto out = [](const std::vector<double>& values) { return Tensors{{"Out", Tensor::of({3}, values)}}; };
  EXPECT_EQ(difference(op_under_test("sigmoid").call(inputs), out({std::exp(-700), 1, 0}), 1e-14, 0), "");
  EXPECT_EQ(difference(op_under_test("softmax").call(inputs), out({0, 1, 0}), 0), "");
}

TEST(FeatureSum, NamesABadFeature) {
  const Tensors inputs = {{"Table", random_normal({3, 2}, 1)}, {"Ids", Tensor::of<int32_t>({2, 1}, {0, 3})}};
  EXPECT_EQ(error_of([&] { op_under_test("feature_sum").call(inputs); }),
            "feature_sum 1.1.0: Ids[1] is 3; a feature must be -1, or from 0 to below 3");
}

}  // namespace
}  // namespace opdock::testing

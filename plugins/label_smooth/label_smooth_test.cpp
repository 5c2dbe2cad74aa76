#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>

namespace opdock::testing {
namespace {

Op label_smooth() { return op_under_test("label_smooth"); }

TEST(LabelSmooth, PassesItsExamples) { EXPECT_EQ(example_failure(label_smooth()), ""); }

TEST(LabelSmooth, GradientsMatchFiniteDifferences) {
  const Tensors inputs = {{"X", random_uniform({3, 5}, 1)}, {"PriorDist", random_uniform({1, 5}, 2)}};
  EXPECT_EQ(gradient_error(label_smooth(), inputs, {{"epsilon", 0.3}}), "");
}

TEST(LabelSmooth, EachColumnGetsItsOwnPrior) {
  for (const int64_t classes : {1, 3, 513, 70'001}) {
    const Tensor prior = random_uniform({classes}, 2);
    const Tensor x = random_uniform({3, classes}, 1);
    const Tensor want(x.type());
    for (int64_t at = 0; at < x.size(); ++at) {
      want.elements<double>()[at] = 0.75 * x.elements<double>()[at] + 0.25 * prior.elements<double>()[at % classes];
    }
    EXPECT_EQ(
        difference(label_smooth().call({{"X", x}, {"PriorDist", prior}}, {{"epsilon", 0.25}}), {{"Out", want}}, 1e-15),
        "");
  }
}

TEST(LabelSmooth, AllKernelsAgree) {
  for (const Shape& shape : {Shape{0, 4}, Shape{4, 0}, Shape{1}, Shape{2, 5, 3}, Shape{70, 1001}}) {
    Tensors inputs = {{"X", random_uniform(shape, 1)}};
    EXPECT_EQ(disagreement(label_smooth(), inputs, {{"epsilon", 0.1}}), "");
    inputs["PriorDist"] = random_uniform({shape.back()}, 2);
    EXPECT_EQ(disagreement(label_smooth(), inputs, {{"epsilon", 0.1}}), "");
  }
}

TEST(LabelSmooth, AZeroWeightCancelsAnInfinity) {
  for (const CallOptions& target : every_target(label_smooth())) {
    const Tensors got =
        label_smooth().call({{"X", Tensor::of<float>({2}, {INFINITY, 0})}}, {{"epsilon", 1.0}}, {}, target);
    EXPECT_EQ(got.at("Out").to_doubles(), std::vector({0.5, 0.5}));
  }
}

TEST(LabelSmooth, RefusesAPriorOfAnotherLength) {
  const Tensors inputs = {{"X", random_uniform({2, 3}, 1)}, {"PriorDist", random_uniform({2}, 2)}};
  EXPECT_EQ(error_of([&] { label_smooth().call(inputs); }),
            "label_smooth 1.1.1: PriorDist has shape [2] but X has 3 classes; it needs one element for each");
}

}  // namespace
}  // namespace opdock::testing

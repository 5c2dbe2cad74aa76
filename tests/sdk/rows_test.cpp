#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cmath>

namespace opdock::testing {
namespace {

Op gaps() { return op_under_test("gaps"); }

// With the rows along axis 1.
Tensors rows_of(const Shape& shape) {
  return {{"X", random_normal(shape, 1)}, {"Y", random_normal(shape, 2)}, {"Scale", random_uniform({shape[1]}, 3)}};
}

const Attributes& along_axis_1() {
  static const Attributes kAttributes = {{"axis", int64_t{1}}};
  return kAttributes;
}

// Short and long rows, around the widths of vectors and of a GPU's teams, both contiguous and strided.
std::vector<Shape> every_layout() {
  return {{0, 5, 1},  {3, 0, 2},    {2, 3, 0}, {1, 1, 1},  {37, 3, 1}, {18, 21, 1}, {17, 64, 1},
          {3, 65, 1}, {2, 2500, 1}, {3, 5, 3}, {2, 70, 3}, {3, 7, 9},  {2, 21, 50}, {1, 300, 17}};
}

Tensor gaps_by_definition(const Tensors& inputs) {
  const Shape& shape = inputs.at("X").shape();
  const std::vector<double> x = inputs.at("X").to_doubles();
  const std::vector<double> y = inputs.at("Y").to_doubles();
  const std::vector<double> scale = inputs.at("Scale").to_doubles();
  std::vector<double> out(x.size());
  for (int64_t row = 0; row < shape[0] * shape[2]; ++row) {
    const auto at = [&](int64_t element) { return (row / shape[2] * shape[1] + element) * shape[2] + row % shape[2]; };
    double peak = -HUGE_VAL;
    double sum = 0;
    for (int64_t k = 0; k < shape[1]; ++k) peak = std::max(peak, x[at(k)]);
    for (int64_t k = 0; k < shape[1]; ++k) sum += (peak - x[at(k)]) * y[at(k)];
    for (int64_t k = 0; k < shape[1]; ++k)
      out[at(k)] = scale[k] * (peak - x[at(k)]) * sum / static_cast<double>(shape[1]);
  }
  return Tensor::of(shape, out);
}

TEST(RowOp, GivesItsDefinitionInEveryLayout) {
  for (const Shape& shape : every_layout()) {
    const Tensors inputs = rows_of(shape);
    for (const CallOptions& target : every_target(gaps())) {
      EXPECT_EQ(
          difference(gaps().call(inputs, along_axis_1(), {}, target), {{"Out", gaps_by_definition(inputs)}}, 1e-12), "")
          << text_of(target) << ", rows of " << shape[1];
    }
  }
}

TEST(RowOp, AllKernelsAgreeInEveryLayout) {
  for (const Shape& shape : every_layout()) {
    Tensors inputs = rows_of(shape);
    if (shape[1] % 2 == 0) inputs.erase("Scale");
    EXPECT_EQ(disagreement(gaps(), inputs, along_axis_1(), 1e-4), "") << "rows of " << shape[1];
  }
}

TEST(RowOp, ManyRowsGiveEqualBitsAtEveryThreadCount) {
  for (const Shape& shape : {Shape{4000, 5, 1}, Shape{2, 3, 8200}})
    EXPECT_EQ(disagreement(gaps(), rows_of(shape), along_axis_1(), 1e-4), "");
}

TEST(RowOp, BothDerivativesMatchFiniteDifferences) {
  for (const Shape& shape : {Shape{2, 4, 1}, Shape{1, 70, 1}, Shape{1, 3, 9}}) {
    for (const CallOptions& target : every_target(gaps())) {
      EXPECT_EQ(gradient_error(gaps(), rows_of(shape), along_axis_1(), target), "");
      EXPECT_EQ(second_derivative_error(gaps(), rows_of(shape), along_axis_1(), target), "");
    }
  }
}

TEST(RowOp, ElementsThatTieForTheMaximumShareItsSlope) {
  // The last result is (peak - 0) * (peak - 0) / 3, whose slope along the peak is 2.
  const Tensors inputs = {{"X", Tensor::of<double>({3}, {3, 3, 0})},
                          {"Y", Tensor::of<double>({3}, {0, 0, 1})},
                          {"Out@GRAD", Tensor::of<double>({3}, {0, 0, 1})}};
  for (const CallOptions& target : every_target(gaps())) {
    EXPECT_EQ(difference(gaps().gradient().value().call(inputs, {}, {}, target),
                         {{"X@GRAD", Tensor::of<double>({3}, {1, 1, -2})}}, 1e-12),
              "");
  }
}

TEST(RowOp, ANanSpoilsItsOwnRowAlone) {
  const Tensors inputs = {{"X", Tensor::of<float>({2, 2}, {NAN, 1, 1, 3})},
                          {"Y", Tensor::filled({DType::float32, {2, 2}}, 1)}};
  for (const CallOptions& target : every_target(gaps())) {
    EXPECT_EQ(
        difference(gaps().call(inputs, {}, {}, target), {{"Out", Tensor::of<double>({2, 2}, {NAN, NAN, 2, 0})}}, 0),
        "");
  }
}

TEST(RowOp, ABadAxisOrShapeIsNamed) {
  EXPECT_EQ(error_of([] {
              gaps().call(rows_of({2, 3}), {{"axis", int64_t{2}}});
            }),
            "gaps 1.0.0: X has shape [2, 3], so axis must be from -2 to 1, not 2");
  EXPECT_EQ(error_of([] {
              gaps().call(rows_of({2, 3}), {{"axis", int64_t{0}}});
            }),
            "gaps 1.0.0: Scale has shape [3] but X has 2 classes; it needs one element for each");
}

}  // namespace
}  // namespace opdock::testing

#include <gtest/gtest.h>
#include <opdock/testing.h>

namespace opdock::testing {
namespace {

TEST(SavedOutputs, AGradientOpReadsThemAndEachUpstreamGradient) {
  EXPECT_EQ(example_failure(op_under_test("circle")), "");
  EXPECT_EQ(gradient_error(op_under_test("circle"), {{"X", random_normal({5}, 1)}}), "");
}

TEST(SavedOutputs, OneOfAnotherShapeIsRefused) {
  const Tensor two = random_normal({2}, 1);
  const Tensors inputs = {{"X", two}, {"Sine", two}, {"Cosine", random_normal({3}, 1)}};
  EXPECT_EQ(error_of([&] { op_under_test("circle_grad").call(inputs); }),
            "circle_grad 1.0.0: Cosine has shape [3] but the output Cosine has [2]; they must match");
}

TEST(Names, OneThatTheSchemaLacksIsAnError) {
  EXPECT_EQ(error_of([] {
              op_under_test("misspelt").call({{"X", random_normal({1}, 1)}});
            }),
            "misspelt 1.0.0: its code asks for the input Ex, but misspelt has X");
}

}  // namespace
}  // namespace opdock::testing

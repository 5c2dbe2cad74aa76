#include <opdock/sdk/half.h>

#include <cmath>

#include "support/scratch.h"

namespace opdock {
namespace {

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_THAT(error_of([] { Tensor({DType::float32, {-2}}); }), HasSubstr("negative dimension"));
  EXPECT_THAT(error_of([] {
                Tensor({DType::float32, {0, int64_t{1} << 40, int64_t{1} << 40}});
              }),
              HasSubstr("larger than the limit"));
  EXPECT_THAT(error_of([] { Tensor::of<float>({2, 2}, {1, 2, 3}); }), HasSubstr("needs 4 elements, not 3"));
  EXPECT_THAT(error_of([] { Tensor::of<float>({1}, {1}).elements<double>(); }), HasSubstr("float32, not float64"));
}

TEST(Tensor, ConvertsToIntegersOnlyWithoutLoss) {
  EXPECT_EQ(Tensor::of<int32_t>({1}, {-7}).as(DType::int64).elements<int64_t>()[0], -7);
  EXPECT_THAT(error_of([] { Tensor::of<int64_t>({1}, {int64_t{1} << 31}).as(DType::int32); }),
              HasSubstr("int32 cannot hold"));
  EXPECT_THAT(error_of([] { Tensor::of<double>({2}, {1, 0.5}).as(DType::int64); }), HasSubstr("element 1 is 0.5"));
}

// The host converts with Eigen, and the SDK with its own code.
TEST(Tensor, TheSdkConvertsEveryHalfAndEveryTieAsTheHostDoes) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const auto widen = dtype == DType::float16 ? sdk::from_float16 : sdk::from_bfloat16;
    const auto narrow = dtype == DType::float16 ? sdk::to_float16 : sdk::to_bfloat16;
    std::vector<float> singles = {65519.99F, 65520, 1e10F, 1e-10F};
    for (uint32_t bits = 0; bits < 0xFFFF; ++bits) {
      const float tie = widen(bits) / 2 + widen(bits + 1) / 2;
      singles.insert(singles.end(), {widen(bits), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    const Tensor halves = Tensor::of({std::ssize(singles)}, singles).as(dtype);
    const std::vector<double> want = halves.to_doubles();
    for (size_t at = 0; at < singles.size(); ++at) {
      const float got = widen(narrow(singles[at]));
      ASSERT_TRUE(got == want[at] || (std::isnan(got) && std::isnan(want[at])))
          << name_of(dtype) << " of " << singles[at];
    }
  }
}

}  // namespace
}  // namespace opdock

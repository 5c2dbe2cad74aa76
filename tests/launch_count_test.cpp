// Only the harness can count launches.
#include <cuda_runtime.h>

#include "support/scratch.h"

namespace opdock {
namespace {

size_t launches_for(int64_t steps) {
  const Tensors inputs = {{"Emission", testing::random_normal({steps, 3}, 1)},
                          {"Transition", testing::random_normal({5, 3}, 2)},
                          {"Label", testing::random_integers({steps}, 3, 0, 2)},
                          {"LogLikelihood@GRAD", Tensor::of<double>({1, 1}, {1})}};
  const size_t before = cuda_harness::launch_count();
  Host().op("linear_chain_crf_grad").call(inputs, {}, {}, {.device = kCuda});
  return cuda_harness::launch_count() - before;
}

TEST(CudaCrf, LaunchesDoNotGrowWithTheLength) {
  EXPECT_GT(launches_for(2), 0);
  EXPECT_EQ(launches_for(3000), launches_for(2));
}

}  // namespace
}  // namespace opdock

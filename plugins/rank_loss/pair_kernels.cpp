// rank_loss's arithmetic, once. The SDK makes every SIMD, threaded and CUDA kernel from it.
#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct RankLoss {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R label, R left, R right) {
    const auto [loss, slope] = logistic(left - right, label);
    return {.value = loss, .slopes = {slope, -slope}};
  }
};

const Registration kRankLoss(pointwise_kernels<RankLoss>("rank_loss"));

OPDOCK_KERNELS_END

// The arithmetic, once. The SDK makes every SIMD, threaded and CUDA kernel from it.
#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct HuberLoss {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R x, R y, R delta) {
    const R residual = y - x;
    const R slope = clamp(residual, -delta, delta);
    return {.value = slope * (residual - 0.5 * slope), .slopes = {-slope, slope}, .extras = {residual}};
  }
};

const Registration kHuberLoss(pointwise_kernels<HuberLoss>("huber_loss"));

OPDOCK_KERNELS_END

// The arithmetic, once. The SDK makes every SIMD, threaded and CUDA kernel from it.
#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct LogLoss {
  static constexpr PointwiseForm kForm{.inputs = 2, .attributes = 1};

  template <class R>
  OPDOCK_KERNEL_INLINE static Point<R> at(R predicted, R label, R epsilon) {
    const R yes = predicted + epsilon;
    const R no = 1 - predicted + epsilon;
    return {.value = 0 - weighted(label, log(yes)) - weighted(1 - label, log(no)),
            .slopes = {weighted(1 - label, 1 / no) - weighted(label, 1 / yes)}};
  }
};

struct LogLossWithLogits {
  static constexpr PointwiseForm kForm{.inputs = 2};

  template <class R>
  OPDOCK_KERNEL_INLINE static Point<R> at(R logit, R label) {
    const auto [loss, slope] = logistic(logit, label);
    return {.value = loss, .slopes = {slope}};
  }
};

const Registration kLogLosses(pointwise_kernels<LogLoss>("log_loss"),
                              pointwise_kernels<LogLossWithLogits>("log_loss_with_logits"));

OPDOCK_KERNELS_END

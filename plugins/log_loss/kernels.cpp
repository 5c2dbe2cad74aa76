// The arithmetic, once. The SDK makes every SIMD, threaded and CUDA kernel from it.
#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct LogLoss {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R predicted, R label, R epsilon) {
    const R yes = predicted + epsilon;
    const R no = 1 - predicted + epsilon;
    return {.value = 0 - weighted(label, log(yes)) - weighted(1 - label, log(no)),
            .slopes = {weighted(1 - label, 1 / no) - weighted(label, 1 / yes)}};
  }
};

struct LogLossWithLogits {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R logit, R label) {
    const auto [loss, slope] = logistic(logit, label);
    return {.value = loss, .slopes = {slope}};
  }
};

struct WeightedLogLossWithLogits {
  template <class R>
  OPDOCK_FORMULA R value(R logit, R label, R weight, R positive_weight) {
    return weighted(weight, weighted(positive_weight * label, softplus(-logit)) + weighted(1 - label, softplus(logit)));
  }
};

const Registration kLogLosses(pointwise_kernels<LogLoss>("log_loss"),
                              pointwise_kernels<LogLossWithLogits>("log_loss_with_logits"),
                              pointwise_kernels<WeightedLogLossWithLogits>("weighted_log_loss_with_logits"));

OPDOCK_KERNELS_END

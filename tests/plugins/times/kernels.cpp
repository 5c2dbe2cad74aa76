#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct Times {
  static constexpr PointwiseForm kForm{.inputs = 1, .extras = 1};

  template <class R>
  OPDOCK_KERNEL_INLINE static Point<R> at(R x) {
    return {.value = x * FACTOR, .slopes = {FACTOR}, .extras = {FACTOR}};
  }
};

const Registration kTimes(pointwise_kernels<Times>("times"));

OPDOCK_KERNELS_END

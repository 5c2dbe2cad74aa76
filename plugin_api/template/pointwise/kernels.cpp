// The loss at one element. The SDK makes its derivatives, and every SIMD, threaded and CUDA kernel.
// When you change the formula, change the example's answers in plugin.cpp too, or the plugin will not load.
#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct Loss {
  // The arguments are the schema's inputs, and then its attributes.
  // R is a vector on a CPU, so write select(a < b, yes, no) in place of an if.
  template <class R>
  OPDOCK_FORMULA R value(R x, R y, R delta) {
    const R residual = y - x;
    const R ratio = residual / delta;
    return residual * residual / (1 + sqrt(1 + ratio * ratio));
  }
};

const Registration kLoss(pointwise_kernels<Loss>("my_loss"));

OPDOCK_KERNELS_END

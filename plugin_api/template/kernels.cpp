// The arithmetic, once. The SDK makes every SIMD, threaded and CUDA kernel from it.
#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct Loss {
  // These count the schema's inputs, attributes and gradients.
  static constexpr PointwiseForm kForm{.inputs = 2, .attributes = 1, .slopes = 2};

  // R is a vector on a CPU, so write select(a < b, yes, no) in place of an if. See <opdock/sdk/real.h>.
  template <class R>
  OPDOCK_KERNEL_INLINE static Point<R> at(R x, R y, R delta) {
    const R residual = y - x;
    const R ratio = residual / delta;
    const R root = sqrt(1 + ratio * ratio);
    return {.value = residual * residual / (1 + root), .slopes = {-residual / root, residual / root}};
  }
};

const Registration kLoss(pointwise_kernels<Loss>("my_loss"));

OPDOCK_KERNELS_END

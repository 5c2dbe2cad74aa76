#include <opdock/sdk/pointwise.h>

OPDOCK_KERNELS_BEGIN

struct Power {
  template <class R>
  OPDOCK_FORMULA R value(R base, R exponent) {
    return pow(base, exponent);
  }
};

// One op for them all, since each op takes seconds to compile. The order is that of functions_test.cpp.
struct Function {
  template <class R>
  OPDOCK_FORMULA R value(R x, R which) {
    R result = sigmoid(x);
    result = select(which == 1, softplus(x), result);
    result = select(which == 2, tanh(x), result);
    result = select(which == 3, expm1(x), result);
    result = select(which == 4, erf(x), result);
    result = select(which == 5, sin(x), result);
    result = select(which == 6, cos(x), result);
    result = select(which == 7, lgamma(x), result);
    return select(which == 8, abs(x), result);
  }
};

const Registration kFunctions(pointwise_kernels<Power>("power"), pointwise_kernels<Function>("function"));

OPDOCK_KERNELS_END

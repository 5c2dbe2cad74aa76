// The result at one element of a row. The SDK makes the passes, the derivatives, and every kernel.
// When you change the formula, change the example's answers in plugin.cpp too, or the plugin will not load.
#include <opdock/sdk/row.h>

OPDOCK_KERNELS_BEGIN

struct Formula {
  // <opdock/sdk/row.h> lists what `row` offers. Write select(a < b, yes, no) in place of an if.
  template <class Row>
  OPDOCK_FORMULA auto value(Row& row) {
    const auto x = row.input("X");
    const auto centred = x - row.mean(x);
    return centred * (1 / sqrt(row.mean(centred * centred) + row.attribute("epsilon")));
  }
};

const Registration kFormula(row_kernels<Formula>("my_loss"));

OPDOCK_KERNELS_END

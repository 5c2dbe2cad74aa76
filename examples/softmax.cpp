// A row op with two passes. Build it with opdock_add_plugin(softmax KERNELS softmax.cpp).
#include <opdock/sdk.h>

OPDOCK_KERNELS_BEGIN

struct Softmax {
  template <class Row>
  OPDOCK_FORMULA auto value(Row& row) {
    const auto exponential = row.shifted_exp(row.input("X")).exponential;
    return exponential * (1 / row.sum(exponential));
  }
};

const Registration kSoftmax(row_kernels<Softmax>("softmax_rows"));

OPDOCK_KERNELS_END

OPDOCK_PLUGIN(.name = "softmax", .version = {1, 0, 0}, .doc = "An example of a row op.",
              .ops = {row_op({
                  .name = "softmax_rows",
                  .doc = "Turns each row of scores into probabilities.",
                  .inputs = {{"X", "The scores. -inf gives a probability of 0."}},
                  .outputs = {{"Out", "The probabilities."}},
                  .gradients = {"X"},
                  .examples = {{.doc = "odds of 1 to 3",
                                .given = {{"X", {2}, {0, 1.09861229}}, {"Out@GRAD", {2}, {1, 0}}},
                                .expected = {{"Out", {2}, {0.25, 0.75}}, {"X@GRAD", {2}, {0.1875, -0.1875}}}}},
              })})

// A row op: it scales each row to length 1.
#include <opdock/sdk.h>

OPDOCK_KERNELS_BEGIN

struct UnitRows {
  template <class Row>
  OPDOCK_FORMULA auto value(Row& row) {
    const auto x = row.input("X");
    return x * (1 / sqrt(row.sum(x * x) + row.attribute("epsilon")));
  }
};

const Registration kUnitRows(row_kernels<UnitRows>("unit_rows"));

OPDOCK_KERNELS_END

OPDOCK_PLUGIN(
        .name = "unit_rows", .version = {1, 1, 1}, .doc = "An example of a row op.",
        .ops = {row_op({
            .name = "unit_rows",
            .doc = "Divides each row by sqrt(its squared length + epsilon).",
            .inputs = {{"X", "The rows."}},
            .outputs = {{"Out", "The scaled rows."}},
            .attributes = {{.name = "epsilon", .doc = "Keeps a row of zeros finite.", .value = 1e-6, .at_least = 0.0}},
            .gradients = {"X"},
            .examples = {{.doc = "a 3-4-5 triangle",
                          .attributes = {{"epsilon", 0.0}},
                          .given = {{"X", {1, 2}, {3, 4}}, {"Out@GRAD", {1, 2}, {1, 0}}},
                          .expected = {{"Out", {1, 2}, {0.6, 0.8}}, {"X@GRAD", {1, 2}, {0.128, -0.096}}}}},
        })})

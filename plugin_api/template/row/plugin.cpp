// What the op takes and gives. Its arithmetic is in kernels.cpp.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/row_schema.h>

namespace {

using namespace opdock::sdk;

Plugin describe() {
  // For a formula that gives one number for a whole row, write row_loss in place of row_op.
  const Op op = row_op({
      .name = "my_loss",
      .doc = "Standardises each row: (X - its mean) / sqrt(its variance + epsilon).",
      .inputs = {{"X", "The rows, which lie along `axis`."}},
      .outputs = {{"Out", "The standardised rows."}},
      .attributes = {{.name = "epsilon", .doc = "Keeps a constant row finite.", .value = 1e-5, .above = 0.0}},
      .gradients = {"X"},
      // The plugin loads only if it gives these answers, so write eight digits. Each is {port, shape, elements}.
      .examples = {{
          .doc = "a row with mean 2 and variance 1",
          .attributes = {{"epsilon", 3.0}},
          .given = {{"X", {1, 2}, {1, 3}}, {"Out@GRAD", {1, 2}, {1, 0}}},
          .expected = {{"Out", {1, 2}, {-0.5, 0.5}}, {"X@GRAD", {1, 2}, {0.1875, -0.1875}}},
      }},
  });
  return {.name = "my_loss", .version = {1, 0, 0}, .doc = "A row op of my own.", .ops = {op}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

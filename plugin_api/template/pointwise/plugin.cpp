// What the op takes and gives. Its arithmetic is in kernels.cpp.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/pointwise_schema.h>

namespace {

using namespace opdock::sdk;

Plugin describe() {
  const Op loss = pointwise_op({
      .name = "my_loss",
      .doc = "A smooth, robust loss. With r = Y - X, it is delta^2 * (sqrt(1 + (r / delta)^2) - 1).",
      .inputs = {{"X", "The predictions, of any shape."}, {"Y", "The targets, of the same shape."}},
      .outputs = {{"Out", "The loss."}},
      .attributes = {{.name = "delta", .doc = "Where the loss turns linear.", .value = 1.0, .above = 0.0}},
      .gradients = {"X", "Y"},
      // The plugin loads only if it gives these answers, so write eight digits. Each is {port, shape, elements}.
      .examples = {{
          .doc = "a right prediction, and one that is 3 too low",
          .attributes = {{"delta", 4.0}},
          .given = {{"X", {2}, {1, 2}}, {"Y", {2}, {1, 5}}, {"Out@GRAD", {2}, {1, 1}}},
          .expected = {{"Out", {2}, {0, 4}}, {"X@GRAD", {2}, {0, -2.4}}, {"Y@GRAD", {2}, {0, 2.4}}},
      }},
  });
  return {.name = "my_loss", .version = {1, 0, 0}, .doc = "A loss of my own.", .ops = {loss}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

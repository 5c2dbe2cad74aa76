// What huber_loss takes and gives. Its arithmetic is in kernels.cpp.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/pointwise_schema.h>

namespace {

using namespace opdock::sdk;

Plugin describe() {
  const Op huber_loss = pointwise_op({
      .name = "huber_loss",
      .doc = "A regression loss that outliers cannot dominate. With r = Y - X, it is r^2 / 2 while |r| <= delta, and "
             "delta * (|r| - delta / 2) beyond.",
      .inputs = {{"X", "The predictions, of any shape."}, {"Y", "The targets, of the same shape."}},
      .outputs = {{"Out", "The loss."}, {"Residual", "Y - X."}},
      .attributes = {{.name = "delta", .doc = "Where the loss turns linear.", .value = 1.0, .above = 0.0}},
      .gradients = {"X", "Y"},
      .examples = {{
          .doc = "one residual within delta, and one beyond",
          .attributes = {{"delta", 2.0}},
          .given = {{"X", {2}, {1, 5}}, {"Y", {2}, {2, 0}}, {"Out@GRAD", {2}, {1, 1}}},
          .expected =
              {{"Out", {2}, {0.5, 8}}, {"Residual", {2}, {1, -5}}, {"X@GRAD", {2}, {-1, 2}}, {"Y@GRAD", {2}, {1, -2}}},
      }},
  });
  return {
      .name = "huber_loss", .version = {1, 1, 0}, .doc = "Huber's loss, for robust regression.", .ops = {huber_loss}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

// An op that is not pointwise: it scales each row to length 1. Its kernels are in kernels.cpp.
#include <opdock/sdk/entry.h>

namespace {

using namespace opdock::sdk;

Plugin describe() {
  const Op unit_rows = {
      .name = "unit_rows",
      .doc = "Divides each row by sqrt(its squared length + epsilon).",
      .inputs = {{"X", "[..., K].", kFullFloats}},
      .outputs = {{"Out", "The scaled rows.", kFullFloats}},
      .attributes = {{.name = "epsilon", .doc = "Keeps a row of zeros finite.", .value = 1e-6, .at_least = 0.0}},
      .infer =
          [](Inference& shapes) {
            if (shapes.input(0).rank() == 0) fail(shapes.has_shape(0), "; it needs at least one axis");
            shapes.set_output_like(0, 0);
          },
      .gradient = Gradient{.inputs = {"X"}, .offers_loss = false},
      .examples = {{.doc = "a 3-4-5 triangle",
                    .attributes = {{"epsilon", 0.0}},
                    .given = {{"X", {1, 2}, {3, 4}}, {"Out@GRAD", {1, 2}, {1, 0}}},
                    .expected = {{"Out", {1, 2}, {0.6, 0.8}}, {"X@GRAD", {1, 2}, {0.128, -0.096}}}}},
      .sample =
          [](const Sampler& sampler) {
            const int64_t columns = sampler.choose(2, 30);
            sampler.normal(0, {ceil_div(sampler.size(), columns), columns});
          },
  };
  return {.name = "unit_rows", .version = {1, 0, 0}, .doc = "An example of a general op.", .ops = {unit_rows}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

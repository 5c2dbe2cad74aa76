#include <opdock/sdk/entry.h>
#include <opdock/sdk/pointwise_schema.h>
#include <opdock/sdk/row_schema.h>

namespace {

using namespace opdock::sdk;

Op power() {
  return pointwise_op({.name = "power",
                       .doc = "",
                       .inputs = {{"X", ""}, {"Y", ""}},
                       .outputs = {{"Out", ""}},
                       .gradients = {"Y", "X"},
                       .examples = {}});
}

Op function() {
  return pointwise_op({.name = "function",
                       .doc = "",
                       .inputs = {{"X", ""}},
                       .outputs = {{"Out", ""}},
                       .attributes = {{.name = "which", .doc = "", .value = int64_t{0}}},
                       .gradients = {"X"},
                       .examples = {}});
}

Op gaps() {
  return row_op({.name = "gaps",
                 .doc = "",
                 .inputs = {{"X", ""}, {"Scale", "", kFloats, kOptional}, {"Y", ""}},
                 .class_inputs = {"Scale"},
                 .outputs = {{"Out", ""}},
                 .gradients = {"X", "Y"},
                 .examples = {}});
}

Op circle() {
  return {.name = "circle",
          .doc = "",
          .inputs = {{"X", "", kFullFloats}},
          .outputs = {{"Sine", "", kFullFloats}, {"Cosine", "", kFullFloats, kOptional}},
          .infer =
              [](Inference& shapes) {
                for (const char* output : {"Sine", "Cosine"}) shapes.set_output_like(output, "X");
              },
          .gradient = Gradient{.inputs = {"X"}, .reads = {"Sine@GRAD", "Cosine@GRAD", "Sine", "Cosine"}},
          .examples = {{.doc = "no turn",
                        .given = {{"X", {}, {0}}, {"Sine@GRAD", {}, {3}}},
                        .expected = {{"Sine", {}, {0}}, {"Cosine", {}, {1}}, {"X@GRAD", {}, {3}}}}}};
}

Op misspelt() {
  return {
      .name = "misspelt", .doc = "", .inputs = {{"X", ""}}, .outputs = {{"Out", ""}}, .infer = [](Inference& shapes) {
        shapes.set_output_like("Out", "X");
      }};
}

Plugin describe() {
  return {.name = "sdk",
          .version = {1, 0, 0},
          .doc = "For tests.",
          .ops = {power(), function(), gaps(), circle(), misspelt()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

// What the layers take and give.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/offsets.h>

#include <cmath>

namespace {

using namespace opdock::sdk;

void require_matrix(const Inference& shapes, Key input, const char* form) {
  if (shapes.input(input).rank() != 2) fail(shapes.has_shape(input), "; it must be ", form);
}

void require_weight_and_bias(const Inference& shapes) {
  require_matrix(shapes, "Weight", "[features, outputs]");
  if (const Tensor bias = shapes.input("Bias")) {
    if (!may_match(bias.shape(), shapes.input("Weight").shape().last(1)))
      fail(shapes.has_shape("Bias"), " but ", shapes.has_shape("Weight"), "; it needs an element for each column");
  }
}

void infer_linear(Inference& shapes) {
  require_matrix(shapes, "X", "[rows, features]");
  require_weight_and_bias(shapes);
  if (!may_match(shapes.input("Weight").dim(0), shapes.input("X").dim(1)))
    fail(shapes.has_shape("Weight"), " but ", shapes.has_shape("X"), "; it needs a row for each of X's columns");
  shapes.set_output(0, shapes.input("X").dtype(), {shapes.dim("X", 0), shapes.dim("Weight", 1)});
}

void sample_linear(const Sampler& sampler) {
  const int64_t features = sampler.choose(1, 120);
  const int64_t outputs = sampler.choose(1, 12);
  sampler.normal("X", {ceil_div(sampler.size(), features), features});
  sampler.normal("Weight", {features, outputs}, 0.1);
  if (sampler.toss()) sampler.normal("Bias", {outputs});
}

Op linear() {
  return {
      .name = "linear",
      .doc = "The matrix product of X and Weight, plus Bias in each row.",
      .inputs = {{"X", "[N, K].", kFullFloats},
                 {"Weight", "[K, M].", kFullFloats},
                 {"Bias", "[M].", kFullFloats, kOptional}},
      .outputs = {{"Out", "[N, M].", kFullFloats}},
      .infer = infer_linear,
      .gradient = Gradient{.inputs = {"X", "Weight", "Bias"}, .offers_loss = false},
      .examples =
          {{.doc = "one row and one output",
            .given = {{"X", {1, 2}, {1, 2}}, {"Weight", {2, 1}, {3, 4}}, {"Bias", {1}, {5}}, {"Out@GRAD", {1, 1}, {2}}},
            .expected = {{"Out", {1, 1}, {16}},
                         {"X@GRAD", {1, 2}, {6, 8}},
                         {"Weight@GRAD", {2, 1}, {2, 4}},
                         {"Bias@GRAD", {1}, {2}}}}},
      .sample = sample_linear,
  };
}

void infer_sparse_linear(Inference& shapes) {
  if (shapes.input("X").rank() != 1) fail(shapes.has_shape("X"), "; it must be [values]");
  shapes.require_same_shape("Ids", "X");
  if (shapes.input("Offsets").rank() != 1 || shapes.input("Offsets").dim(0) == 0)
    fail(shapes.has_shape("Offsets"), "; it must be [rows + 1]");
  require_weight_and_bias(shapes);
  shapes.set_output(0, shapes.input("X").dtype(), {shapes.dim("Offsets", 0) - 1, shapes.dim("Weight", 1)});
}

void sample_sparse_linear(const Sampler& sampler) {
  const int64_t features = sampler.choose(1, 50);
  const int64_t outputs = sampler.choose(1, 90);
  sampler.normal("X", {sampler.size()});
  sampler.normal("Weight", {features, outputs}, 0.1);
  if (sampler.toss()) sampler.normal("Bias", {outputs});
  sampler.integers("Ids", {sampler.size()}, 0, features - 1);
  sampler.offsets("Offsets", 1 + sampler.size() / 8, sampler.size());
}

Op sparse_linear() {
  return {
      .name = "sparse_linear",
      .doc = "As linear, for a matrix that is mostly zeros. Weight's gradient touches only the rows that Ids lists.",
      .inputs = {{"X", "[V]: the matrix's values, row by row.", kFullFloats},
                 {"Weight", "[K, M].", kFullFloats},
                 {"Ids", "[V]: each value's column, below K.", kIntegers},
                 {"Offsets", "[N + 1]: where each row's values start, and then V.", kIntegers},
                 {"Bias", "[M].", kFullFloats, kOptional}},
      .outputs = {{"Out", "[N, M].", kFullFloats}},
      .infer = infer_sparse_linear,
      .gradient = Gradient{.inputs = {"X", "Weight", "Bias"}, .offers_loss = false, .accumulated = {"Weight"}},
      .rules = offset_rules({"a column must be from 0 to below {}"}),
      .examples = {{.doc = "the rows 1, 0, 2 and 0, 0, 3",
                    .given = {{"X", {3}, {1, 2, 3}},
                              {"Weight", {3, 1}, {1, 10, 100}},
                              {"Ids", {3}, {0, 2, 2}},
                              {"Offsets", {3}, {0, 2, 3}},
                              {"Out@GRAD", {2, 1}, {1, 2}}},
                    .expected = {{"Out", {2, 1}, {201, 300}},
                                 {"X@GRAD", {3}, {1, 100, 200}},
                                 {"Weight@GRAD", {3, 1}, {1, 0, 8}}}}},
      .sample = sample_sparse_linear,
  };
}

void infer_feature_sum(Inference& shapes) {
  require_matrix(shapes, "Table", "[features, outputs]");
  require_matrix(shapes, "Ids", "[rows, features in a row]");
  shapes.set_output(0, shapes.input("Table").dtype(), {shapes.dim("Ids", 0), shapes.dim("Table", 1)});
}

void sample_feature_sum(const Sampler& sampler) {
  const int64_t features = sampler.choose(1, 50);
  const int64_t in_row = sampler.choose(1, 6);
  sampler.normal("Table", {features, sampler.choose(1, 40)});
  sampler.integers("Ids", {ceil_div(sampler.size(), in_row), in_row}, -1, features - 1);
}

Op feature_sum() {
  return {
      .name = "feature_sum",
      .doc = "Adds up, for each row of Ids, the rows of Table that it lists. Its gradient touches only those.",
      .inputs = {{"Table", "[F, M]: a row for each feature.", kFullFloats},
                 {"Ids", "[N, K]: features below F, or -1 for none.", kIntegers}},
      .outputs = {{"Out", "[N, M].", kFullFloats}},
      .infer = infer_feature_sum,
      .gradient = Gradient{.inputs = {"Table"}, .offers_loss = false, .accumulated = {"Table"}},
      .rules = {"a feature must be -1, or from 0 to below {}"},
      .examples =
          {{.doc = "two features, and then one",
            .given = {{"Table", {3, 1}, {1, 10, 100}}, {"Ids", {2, 2}, {0, 2, 2, -1}}, {"Out@GRAD", {2, 1}, {1, 2}}},
            .expected = {{"Out", {2, 1}, {101, 100}}, {"Table@GRAD", {3, 1}, {1, 0, 3}}}}},
      .sample = sample_feature_sum,
  };
}

void sample_rows(const Sampler& sampler) {
  const int64_t columns = sampler.choose(1, 20);
  sampler.normal(0, {ceil_div(sampler.size(), columns), columns}, 3);
}

// The example has two elements, and an upstream gradient of 1 and 0.
Op of_one_input(const char* name, const char* doc, const std::vector<double>& x, const std::vector<double>& out,
                const std::vector<double>& gradient) {
  return {
      .name = name,
      .doc = doc,
      .inputs = {{"X", "Any shape.", kFullFloats}},
      .outputs = {{"Out", "Of X's shape.", kFullFloats}},
      .infer = [](Inference& shapes) { shapes.set_output_like(0, 0); },
      .gradient = Gradient{.inputs = {"X"}, .offers_loss = false},
      .examples = {{.doc = "two elements",
                    .given = {{"X", {2}, x}, {"Out@GRAD", {2}, {1, 0}}},
                    .expected = {{"Out", {2}, out}, {"X@GRAD", {2}, gradient}}}},
      .sample = sample_rows,
  };
}

Op sigmoid() { return of_one_input("sigmoid", "1 / (1 + exp(-X)).", {0, std::log(3)}, {0.5, 0.75}, {0.25, 0}); }

Op softmax() {
  return of_one_input("softmax", "exp(X), divided by its sum along the last axis.", {0, std::log(3)}, {0.25, 0.75},
                      {0.1875, -0.1875});
}

Op scale() {
  Op op = of_one_input("scale", "scale * X + bias.", {1, 2}, {3.5, 6.5}, {3, 0});
  op.attributes = {{.name = "scale", .doc = "The factor.", .value = 1.0},
                   {.name = "bias", .doc = "Added after it.", .value = 0.0}};
  op.examples[0].attributes = {{"scale", 3.0}, {"bias", 0.5}};
  return op;
}

Op add() {
  return {
      .name = "add",
      .doc = "X + Y.",
      .inputs = {{"X", "Any shape.", kFullFloats}, {"Y", "Of the same shape.", kFullFloats}},
      .outputs = {{"Out", "Of the same shape.", kFullFloats}},
      .infer =
          [](Inference& shapes) {
            shapes.require_same_shape(1, 0);
            shapes.set_output_like(0, 0);
          },
      .gradient = Gradient{.inputs = {"X", "Y"}, .offers_loss = false},
      .examples = {{.doc = "two elements",
                    .given = {{"X", {2}, {1, 2}}, {"Y", {2}, {10, 20}}, {"Out@GRAD", {2}, {3, 4}}},
                    .expected = {{"Out", {2}, {11, 22}}, {"X@GRAD", {2}, {3, 4}}, {"Y@GRAD", {2}, {3, 4}}}}},
      .sample =
          [](const Sampler& sampler) {
            for (const int input : {0, 1}) sampler.normal(input, {sampler.size()});
          },
  };
}

Plugin describe() {
  return {.name = "layers",
          .version = {1, 1, 0},
          .doc = "What a small model needs in front of its loss, for the CPU.",
          .ops = {linear(), feature_sum(), sigmoid(), softmax(), add(), scale(), sparse_linear()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

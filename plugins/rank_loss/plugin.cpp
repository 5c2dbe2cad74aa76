// What the ranking losses take and give.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/offsets.h>
#include <opdock/sdk/pointwise_schema.h>

#include <cmath>

namespace {

using namespace opdock::sdk;

Op rank_loss() {
  return pointwise_op({
      .name = "rank_loss",
      .doc = "RankNet's loss for pairs: log(1 + exp(o)) - Label * o, with o = Left - Right. It never overflows, and "
             "tiny losses keep their digits.",
      .inputs = {{"Label", "1 where Left should rank higher, 0 where Right should, 0.5 for a tie, or between."},
                 {"Left", "The first item's score, of the same shape."},
                 {"Right", "The second item's score, of the same shape."}},
      .outputs = {{"Out", "The loss."}},
      .gradients = {"Left", "Right"},
      .domains = {{"Label", 0, 1}},
      .examples = {{
          .doc = "a tie, and a pair that is far out of order",
          .given =
              {{"Label", {2}, {0.5, 0}}, {"Left", {2}, {3, 100}}, {"Right", {2}, {3, 0}}, {"Out@GRAD", {2}, {1, 1}}},
          .expected = {{"Out", {2}, {0.69314718, 100}}, {"Left@GRAD", {2}, {0, 1}}, {"Right@GRAD", {2}, {0, -1}}},
      }},
  });
}

Dim count_packed_queries(const Inference& shapes) {
  const Tensor scores = shapes.input("Score");
  const Tensor offsets = shapes.input("Offsets");
  if (scores.rank() != 1 && (scores.rank() != 2 || !may_match(scores.dim(1), 1)))
    fail(shapes.has_shape("Score"), "; it must be [rows] or [rows, 1]");
  if (shapes.input("Length")) fail("Length goes with padded lists, and Offsets with packed ones; give just one");
  for (const char* input : {"Relevance", "Mask"}) {
    if (shapes.input(input)) shapes.require_one_per_row(input, scores.shape().first(1), "Score");
  }
  if (offsets.rank() != 1 || offsets.dim(0) == 0) fail(shapes.has_shape("Offsets"), "; it must be [queries + 1]");
  return shapes.dim("Offsets", 0) - 1;
}

Dim count_padded_queries(const Inference& shapes) {
  const Tensor scores = shapes.input("Score");
  // As lists of one document each, a column whose Offsets were forgotten would have a loss of 0.
  if (scores.rank() != 2 || (scores.dim(1) == 1 && !shapes.input("Length") && !shapes.input("Mask")))
    fail(shapes.has_shape("Score"), "; give Offsets with it, or else padded lists as [queries, documents]");
  for (const char* input : {"Relevance", "Mask"}) {
    if (shapes.input(input)) shapes.require_one_per_row(input, scores.shape(), "Score");
  }
  if (shapes.input("Length")) shapes.require_one_per_row("Length", scores.shape().first(1), "Score");
  return shapes.dim("Score", 0);
}

void infer_queries(Inference& shapes) {
  const Dim queries = shapes.input("Offsets") ? count_packed_queries(shapes) : count_padded_queries(shapes);
  const bool reduced = shapes.attribute("reduction").choice<Reduction>() != Reduction::none;
  shapes.set_output("Out", computed_as(shapes.input("Score").dtype()),
                    reduced ? std::vector<Dim>() : std::vector{queries, Dim::constant(1)});
}

void sample_queries(const Sampler& sampler) {
  const int64_t rows = ceil_div(sampler.size(), 8);  // The work grows with the pairs.
  const int64_t queries = sampler.choose(1, 3) + rows / 40;
  Sampler::Shape shape = {rows};
  if (sampler.toss()) {
    sampler.offsets("Offsets", queries, rows);
  } else {
    shape = {queries, rows == 0 ? 0 : 1 + ceil_div(rows, queries)};
    if (sampler.toss()) sampler.integers("Length", {queries}, 0, shape[1]);
  }
  if (sampler.toss()) sampler.integers("Mask", shape, 0, 1);
  sampler.normal("Score", shape, 2);
  sampler.integers("Relevance", shape, 0, 4);
  sampler.set_any_choice("weighting");
  sampler.set_any_choice("reduction");
}

Op query_rank_loss() {
  const std::vector<ExampleTensor> tied = {
      {"Score", {2}, {1, 1}}, {"Relevance", {2}, {0, 1}}, {"Offsets", {2}, {0, 2}}, {"Out@GRAD", {1, 1}, {1}}};
  const double swap = 1 - 1 / std::log2(3);
  return {
      .name = "query_rank_loss",
      .doc =
          "rank_loss summed over every pair of a query's documents whose relevances differ, with no list of pairs. "
          "Memory grows with the rows, and time with the pairs.",
      .inputs = {{"Score", "Each document's score: packed as [N] or [N, 1], or padded as [Q, L]."},
                 {"Relevance", "One for each score. Higher is better."},
                 {"Offsets", "Packed only: [Q + 1] row numbers, rising from 0 to N, where the queries begin and end.",
                  kIntegers, kOptional},
                 {"Length", "Padded only: [Q] lengths. What lies beyond them is never used.", kIntegers, kOptional},
                 {"Mask", "One for each score. A false document is left out, and its gradient is 0.", kBools,
                  kOptional}},
      .outputs = {{"Out", "[Q, 1], or a scalar if reduced.", kFullFloats}},
      .attributes = {{.name = "weighting",
                      .doc =
                          "none is RankNet. ndcg is LambdaRank: each pair is weighted by how much NDCG, with gains of "
                          "2^relevance - 1, changes when the two trade places.",
                      .value = "none",
                      .choices = {"none", "ndcg"}},
                     reduction_attribute()},
      .infer = infer_queries,
      // Callers of version 1.0 pass Out@GRAD in the fourth place.
      .gradient = Gradient{.inputs = {"Score"}, .reads = {"Out@GRAD", "Length", "Mask"}},
      .rules = offset_rules({"a length must be from 0 to {}"}),
      .examples = {{.doc = "two documents with one score",
                    .given = tied,
                    .expected = {{"Out", {1, 1}, {std::log(2)}}, {"Score@GRAD", {2}, {0.5, -0.5}}}},
                   {.doc = "the same, weighted by NDCG",
                    .attributes = {{"weighting", "ndcg"}},
                    .given = tied,
                    .expected = {{"Out", {1, 1}, {swap * std::log(2)}}, {"Score@GRAD", {2}, {swap / 2, -swap / 2}}}},
                   {.doc = "the same two in a padded list",
                    .given = {{"Score", {1, 3}, {1, 1, 9}},
                              {"Relevance", {1, 3}, {0, 1, 9}},
                              {"Length", {1}, {2}},
                              {"Out@GRAD", {1, 1}, {1}}},
                    .expected = {{"Out", {1, 1}, {std::log(2)}}, {"Score@GRAD", {1, 3}, {0.5, -0.5, 0}}}}},
      .sample = sample_queries,
      .batch = Op::Batch{.rank = 2, .batched = {"Score", "Relevance", "Length", "Mask", "Out"}, .has_plain_mean = true},
  };
}

Plugin describe() {
  return {.name = "rank_loss",
          .version = {1, 2, 0},
          .doc = "Losses for learning to rank.",
          .ops = {rank_loss(), query_rank_loss()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

// What the ranking losses take and give.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/offsets.h>
#include <opdock/sdk/pointwise_schema.h>

#include <cmath>

#include "ports.h"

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

void infer_queries(Inference& shapes) {
  const Tensor scores = shapes.input(query::kScore);
  const Tensor offsets = shapes.input(query::kOffsets);
  if (scores.rank() != 1 && (scores.rank() != 2 || !may_match(scores.dim(1), 1)))
    fail(shapes.has_shape(query::kScore), "; it must be [rows] or [rows, 1]");
  shapes.require_one_per_row(query::kRelevance, scores.shape().first(1), query::kScore);
  if (offsets.rank() != 1 || offsets.dim(0) == 0) fail(shapes.has_shape(query::kOffsets), "; it must be [queries + 1]");
  const bool reduced = shapes.attribute(query::kReduction).choice<Reduction>() != Reduction::none;
  shapes.set_output(0, computed_as(scores.dtype()),
                    reduced ? std::vector<Dim>() : std::vector{shapes.dim(query::kOffsets, 0) - 1, Dim::constant(1)});
}

void sample_queries(const Sampler& sampler) {
  const int64_t rows = ceil_div(sampler.size(), 8);  // The work grows with the pairs.
  sampler.normal(query::kScore, {rows}, 2);
  sampler.integers(query::kRelevance, {rows}, 0, 4);
  sampler.offsets(query::kOffsets, sampler.choose(1, 3) + rows / 40, rows);
  sampler.set_any_choice(query::kWeighting);
  sampler.set_any_choice(query::kReduction);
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
      .inputs = {{"Score", "[N] or [N, 1]: each document's score."},
                 {"Relevance", "[N] or [N, 1]: higher is better."},
                 {"Offsets", "[Q + 1] row numbers, rising from 0 to N, where the queries begin and end.", kIntegers}},
      .outputs = {{"Out", "[Q, 1], or a scalar if reduced.", kFullFloats}},
      .attributes = {{.name = "weighting",
                      .doc =
                          "none is RankNet. ndcg is LambdaRank: each pair is weighted by how much NDCG, with gains of "
                          "2^relevance - 1, changes when the two trade places.",
                      .value = "none",
                      .choices = {"none", "ndcg"}},
                     reduction_attribute()},
      .infer = infer_queries,
      .gradient = Gradient{.inputs = {"Score"}},
      .rules = offset_rules(),
      .examples = {{.doc = "two documents with one score",
                    .given = tied,
                    .expected = {{"Out", {1, 1}, {std::log(2)}}, {"Score@GRAD", {2}, {0.5, -0.5}}}},
                   {.doc = "the same, weighted by NDCG",
                    .attributes = {{"weighting", "ndcg"}},
                    .given = tied,
                    .expected = {{"Out", {1, 1}, {swap * std::log(2)}}, {"Score@GRAD", {2}, {swap / 2, -swap / 2}}}}},
      .sample = sample_queries,
  };
}

Plugin describe() {
  return {.name = "rank_loss",
          .version = {1, 1, 0},
          .doc = "Losses for learning to rank.",
          .ops = {rank_loss(), query_rank_loss()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

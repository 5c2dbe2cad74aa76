// What the ranking losses take and give.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/pointwise_schema.h>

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

Plugin describe() {
  return {.name = "rank_loss", .version = {1, 0, 0}, .doc = "Losses for learning to rank.", .ops = {rank_loss()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

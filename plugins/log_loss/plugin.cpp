// What the log losses take and give. Their arithmetic is in kernels.cpp.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/pointwise_schema.h>

namespace {

using namespace opdock::sdk;

Op log_loss() {
  return pointwise_op({
      .name = "log_loss",
      .doc = "Binary cross entropy of probabilities: -y * log(p + epsilon) - (1 - y) * log(1 - p + epsilon). A term "
             "whose weight is 0 counts as 0, even where its logarithm is infinite.",
      .inputs = {{"Predicted", "The probabilities p, of any shape."},
                 {"Labels", "The targets y, from 0 to 1, of the same shape."}},
      .outputs = {{"Loss", "The loss."}},
      .attributes = {{.name = "epsilon", .doc = "Keeps the logarithms finite.", .value = 1e-4, .at_least = 0.0}},
      .gradients = {"Predicted"},
      .domains = {{"Predicted", 0.02, 0.98}, {"Labels", 0, 1}},
      .examples = {{
          .doc = "an even guess, a wrong lean, and a certainty that is right",
          .attributes = {{"epsilon", 0.0}},
          .given = {{"Predicted", {3}, {0.5, 0.75, 1}}, {"Labels", {3}, {1, 0, 1}}, {"Loss@GRAD", {3}, {1, 1, 1}}},
          .expected = {{"Loss", {3}, {0.69314718, 1.38629436, 0}}, {"Predicted@GRAD", {3}, {-2, 4, -1}}},
      }},
  });
}

Op log_loss_with_logits() {
  return pointwise_op({
      .name = "log_loss_with_logits",
      .doc = "Binary cross entropy of sigmoid(Logits). It never overflows, takes infinite logits, and keeps the digits "
             "of tiny losses.",
      .inputs = {{"Logits", "The log-odds, of any shape."}, {"Labels", "The targets, from 0 to 1, of the same shape."}},
      .outputs = {{"Loss", "The loss."}},
      .gradients = {"Logits"},
      .domains = {{"Labels", 0, 1}},
      .examples = {{
          .doc = "an even guess, a confident mistake, and a certainty that is right",
          .given = {{"Logits", {3}, {0, -50, kInfinity<double>}},
                    {"Labels", {3}, {1, 1, 1}},
                    {"Loss@GRAD", {3}, {1, 1, 1}}},
          .expected = {{"Loss", {3}, {0.69314718, 50, 0}}, {"Logits@GRAD", {3}, {-0.5, -1, 0}}},
      }},
  });
}

Op weighted_log_loss_with_logits() {
  return pointwise_op({
      .name = "weighted_log_loss_with_logits",
      .doc = "log_loss_with_logits with weights: -Weight * (PosWeight * y * log(p) + (1 - y) * log(1 - p)), where p is "
             "sigmoid(Logits). The mean divides by the number of elements.",
      .inputs = {{"Logits", "The log-odds, of any shape."},
                 {"Labels", "The targets y, from 0 to 1, of the same shape."},
                 {"Weight", "Multiplies each loss, and has the same shape. By default, 1.", kFloats, kOptional},
                 {"PosWeight", "Multiplies each positive term, and has the same shape. By default, 1.", kFloats,
                  kOptional}},
      .outputs = {{"Loss", "The loss."}},
      .gradients = {"Logits", "Labels"},
      .domains = {{"Labels", 0, 1}, {"Weight", 0, 2}, {"PosWeight", 0, 4}},
      .examples = {{
          .doc = "even guesses at a positive and a negative, where a positive counts three times",
          .given = {{"Logits", {2}, {0, 0}},
                    {"Labels", {2}, {1, 0}},
                    {"PosWeight", {2}, {3, 3}},
                    {"Loss@GRAD", {2}, {1, 1}}},
          .expected = {{"Loss", {2}, {2.07944154, 0.69314718}},
                       {"Logits@GRAD", {2}, {-1.5, 0.5}},
                       {"Labels@GRAD", {2}, {1.38629436, 1.38629436}}},
      }},
  });
}

Plugin describe() {
  return {.name = "log_loss",
          .version = {1, 1, 0},
          .doc = "Binary cross entropy.",
          .ops = {log_loss(), log_loss_with_logits(), weighted_log_loss_with_logits()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

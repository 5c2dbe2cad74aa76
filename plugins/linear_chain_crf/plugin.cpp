#include <opdock/sdk/entry.h>

#include "schema.h"

namespace {

opdock::sdk::Plugin describe() {
  return {.name = "linear_chain_crf",
          .version = {1, 2, 0},
          .doc = "Linear-chain conditional random fields.",
          .ops = {crf::loss_op(), crf::decoding_op(), crf::marginals_op(), crf::nbest_op(), crf::entropy_op(),
                  crf::expected_score_op(), crf::sample_op(), crf::span_probability_op()}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return opdock::sdk::tables_of(describe); }

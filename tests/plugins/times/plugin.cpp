// The plugin that is swapped under load: version 1.FACTOR.0 multiplies by FACTOR.
#include <opdock/sdk/entry.h>
#include <opdock/sdk/pointwise_schema.h>

namespace {

using namespace opdock::sdk;

Plugin describe() {
  const Op times = pointwise_op({
      .name = "times",
      .doc = "X times a factor.",
      .inputs = {{"X", "Any numbers."}},
      .outputs = {{"Out", "The product."}, {"Factor", "The factor."}},
      .gradients = {"X"},
      .examples = {{.doc = "one",
                    .given = {{"X", {}, {1}}, {"Out@GRAD", {}, {1}}},
                    .expected = {{"Out", {}, {FACTOR}}, {"X@GRAD", {}, {FACTOR}}}}},
  });
  return {.name = "times", .version = {1, FACTOR, 0}, .doc = "For tests.", .ops = {times}};
}

}  // namespace

const opdock_plugin* opdock_plugin_entry() { return tables_of(describe); }

#include "support/scratch.h"

namespace opdock {
namespace {

const std::string kGood = R"({"format": 1,
  "inputs": {"a": {"dtype": "float32", "shape": ["N", 1]}, "b": {"dtype": "float32", "shape": ["N", 1]}},
  "nodes": [{"op": "huber_loss", "attrs": {"delta": 2}, "inputs": {"X": "a", "Y": "b"}, "outputs": {"Out": "loss"}}],
  "loss": "loss", "outputs": ["loss", "a@GRAD"]})";

std::string error_after(const std::string& from, const std::string& to) {
  static Host host;
  return error_of([&] { host.parse(std::string(kGood).replace(kGood.find(from), from.size(), to), "p.json"); });
}

TEST(Config, TakesCommentsAByteOrderMarkAndWindowsLineEnds) {
  EXPECT_EQ(error_after("{", "\xEF\xBB\xBF// a title\r\n{ /* a note */\r\n"), "");
}

TEST(Config, AnErrorGivesTheFileThePlaceAndTheCause) {
  const std::string node = "p.json: nodes[0] (huber_loss 1.1.0): ";
  const std::vector<std::array<std::string, 3>> cases = {
      {R"("format": 1)", R"("format": 2, "new": 0)",
       "p.json: format: it is 2, but this opdock reads only format 1; upgrade opdock"},
      {R"("format": 1,)", "", R"(p.json: the key "format" is missing; add "format": 1)"},
      {R"("nodes")", R"("Nodes")", R"(p.json: unknown key "Nodes"; did you mean "nodes"?)"},
      {R"("loss": "loss")", R"("loss": "a", "loss": "b")", R"(p.json: the key "loss" appears twice in one object)"},
      {"float32", "flaot32", R"(p.json: inputs.a.dtype: there is no dtype "flaot32"; did you mean "float32"?)"},
      {R"("N")", "-1", R"(p.json: inputs.a.shape[0]: expected a size, or a name such as "N", but got -1)"},
      {R"("attrs")", R"("version": 1, "attrs")",
       R"(p.json: nodes[0].version: expected a string such as "1" or "1.2", but got 1)"},
      {R"("attrs")", R"("version": "1.", "attrs")",
       R"(p.json: nodes[0].version: "1." is no version; write one as "1", "1.2" or "1.2.3")"},
      {"huber_loss", "huber",
       R"(p.json: nodes[0]: no plugin on the search path offers the op "huber"; did you mean "huber_loss"?)"
       "\n  a plugin of your own needs --plugins or OPDOCK_PLUGIN_PATH"},
      {"delta", "detla", node + R"(it has no attribute "detla"; did you mean "delta"?)"},
      {R"("delta": 2)", R"("delta": 0)", node + "delta is 0; it must be above 0"},
      {R"("delta": 2)", R"("delta": "2")", node + R"(delta is "2"; it must be of type double)"},
      {R"("delta": 2)", R"("reduction": "avg")", node + R"(reduction is "avg"; it must be one of none, sum or mean)"},
      {R"("X")", R"("x")", node + R"(it has no input "x"; did you mean "X"?)"},
      {R"(, "Y": "b")", "", node + "the input Y is missing"},
      {R"("Y": "b")", R"("Y": "bb")", node + R"(Y: no input or node gives "bb"; did you mean "b"?)"},
      {R"("Y": "b")", R"("Y": "loss")", node + "it depends on its own output; the nodes must not form a cycle"},
      {R"("Out": "loss")", R"("Out": "a")",
       node + R"(its output Out is named "a", but an input, a constant or another output already has that name)"},
      {R"(["N", 1]}},)", R"(["N"]}},)", node + "Y has shape [?] but X has [?, 1]; they must match"},
      {"float32", "int64", node + "X is int64; it must be float32, float64, float16 or bfloat16"},
      {"float32", "float64", node + "Y is float32 but X is float64; float64 goes only with float64"},
      {R"("loss": "loss",)", "", R"(p.json: outputs[1]: "a@GRAD" is a gradient, so the pipeline needs a "loss")"},
      {R"("loss": "loss",)", R"("loss": "b",)", R"(p.json: outputs[1]: the loss does not depend on "a")"},
      {R"("a@GRAD")", R"("loss")", R"(p.json: outputs[1]: "loss" is listed twice)"},
      {R"("a":)", R"("loss@GRAD": {"dtype": "float32", "shape": []}, "a":)",
       "p.json: loss: loss@GRAD is float32 [], but loss is float32 [?, 1]; they must match"},
      {R"("N")", std::string(100'000, '['), "p.json: it nests deeper than the limit of 64 levels"},
  };
  for (const auto& [from, to, message] : cases) EXPECT_EQ(error_after(from, to), message);
  EXPECT_THAT(error_after(R"("loss",)", R"("loss")"),
              HasSubstr("p.json: it is not valid JSON: parse error at line 4, column"));
}

}  // namespace
}  // namespace opdock

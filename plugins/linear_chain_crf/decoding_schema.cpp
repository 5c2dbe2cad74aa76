// The ops that find the best paths.
#include <cmath>

#include "schema.h"

namespace crf {

Op decoding_op() {
  return {
      .name = "crf_decoding",
      .doc =
          "The best path through each sequence, by Viterbi's algorithm. A tie goes to the lowest tag, at the last step "
          "and at each back-pointer. With no legal path, the tags are all -1 and the score is -inf.",
      .inputs = input_ports(),
      .outputs = {{"ViterbiPath", "The tag of each step, with Emission's leading dimensions; -1 on steps left out.",
                   kTags},
                  {"Score", "[S, 1]: the path's score, which is not normalised.", kFullFloats}},
      .infer =
          [](Inference& shapes) {
            shapes.set_output("Score", score_dtype(shapes), {check_scores_and_layout(shapes), Dim::constant(1)});
            shapes.set_output("ViterbiPath", DType::int64, shapes.dims("Emission", 1));
          },
      .rules = rules(),
      .examples = {{.doc = "the heaviest of four paths",
                    .given = example_scores(),
                    .expected = {{"ViterbiPath", {2}, {1, 1}}, {"Score", {1, 1}, {std::log(6)}}}}},
      .sample = [](const Sampler& sampler) { sample_scores_and_layout(sampler, /*whole_scores=*/true); },
      .batch = padded_batch({"ViterbiPath", "Score"}),
  };
}

Op nbest_op() {
  return {
      .name = "crf_nbest",
      .doc =
          "The n best paths through each sequence, best first, so that n = 1 is crf_decoding. Between equal scores, "
          "the "
          "path with the lower tag at the last step where they differ comes first. Missing paths are -1 and -inf.",
      .inputs = input_ports(),
      .outputs = {{"Paths", "[n, ...]: each is laid out as crf_decoding's ViterbiPath.", kTags},
                  {"Scores", "[S, n].", kFullFloats}},
      .attributes = {{.name = "n",
                      .doc = "How many paths.",
                      .value = int64_t{},
                      .presence = Attribute::Presence::required,
                      .at_least = int64_t{1},
                      .at_most = kMostPaths}},
      .infer =
          [](Inference& shapes) {
            const Dim count = Dim::constant(shapes.attribute("n").integer());
            shapes.set_output("Scores", score_dtype(shapes), {check_scores_and_layout(shapes), count});
            std::vector<Dim> dims = shapes.dims("Emission", 1);
            dims.insert(dims.begin(), count);
            shapes.set_output("Paths", DType::int64, dims);
          },
      .rules = rules(),
      .examples = {{.doc = "five of four paths",
                    .attributes = {{"n", int64_t{5}}},
                    .given = example_scores(),
                    .expected = {{"Paths", {5, 2}, {1, 1, 1, 0, 0, 1, 0, 0, -1, -1}},
                                 {"Scores", {1, 5}, {std::log(6), std::log(3), std::log(2), 0, -kInfinity<double>}}}}},
      .sample =
          [](const Sampler& sampler) {
            sample_scores_and_layout(sampler, /*whole_scores=*/true);
            sampler.set_integer("n", sampler.choose(1, 6));
          },
  };
}

}  // namespace crf

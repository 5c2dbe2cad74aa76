#include "schema.h"

#include <cmath>

namespace crf {
namespace {

void check_scores(const Inference& shapes) {
  const Tensor emission = shapes.input("Emission");
  if (emission.rank() != 2 && emission.rank() != 3) {
    fail(shapes.has_shape("Emission"), "; it must be [rows, tags] or [sequences, steps, tags]");
  }
  if (std::ranges::count(emission.shape(), 0) > 0)
    fail(shapes.has_shape("Emission"), "; it needs at least one row and one tag");
  const int64_t tags = emission.dim(-1);
  if (tags > kMostTags) fail(shapes.has_shape("Emission"), "; the limit is ", kMostTags, " tags");

  const std::vector<int64_t> wanted =
      shapes.extents({shapes.dim("Emission", -1) + kFirstMoveRow, shapes.dim("Emission", -1)});
  const Tensor transition = shapes.input("Transition");
  const bool fits = may_match(transition.shape(), wanted) &&
                    (transition.size() == OPDOCK_UNKNOWN_DIM || transition.dim(0) == transition.dim(1) + kFirstMoveRow);
  if (!fits) {
    fail(shapes.has_shape("Transition"), " but Emission has ", text_of(emission.shape()),
         "; it must be [tags + 2, tags], with the start scores, the end scores, and then a row for each tag");
  }
}

}  // namespace

std::vector<Port> input_ports(const std::vector<Port>& extra, const std::vector<Port>& last) {
  std::vector<Port> ports = {
      {"Emission",
       "Each tag's score at each step: packed as [N, D], or padded as [S, T, D]. -inf forbids the tag there."},
      {"Transition",
       "[D + 2, D]. Row 0 holds the start scores, row 1 the end scores, and row 2 + i, column j the score of "
       "going from tag i to tag j. -inf forbids the move."},
      {"Offsets", "Packed only: [S + 1] row numbers, rising from 0 to N. Without them, all rows are one sequence.",
       kIntegers, kOptional},
      {"Length", "Padded only: [S] lengths. What lies beyond them is never used.", kIntegers, kOptional},
      {"Mask", "One for each step. A false step is left out, wherever it is, and its neighbours join.", kBools,
       kOptional}};
  ports.insert(std::ranges::find(ports, "Offsets", &Port::name), extra.begin(), extra.end());
  ports.insert(ports.end(), last.begin(), last.end());
  return ports;
}

std::vector<std::string> rules() {
  return offset_rules({"a length must be from 0 to {}", "a label must be a tag from 0 to {}, or ignore_index",
                       "that is rounded outward from noise that must be from 0 to 1",
                       "a span must start at one of the {} rows, and not at one that is left out",
                       "the span that starts there has more tags than the {} steps that its sequence has left",
                       "a span's tag must be from 0 to {}"});
}

Dim check_scores_and_layout(const Inference& shapes) {
  check_scores(shapes);
  const std::span<const int64_t> emission = shapes.input("Emission").shape();
  const Tensor offsets = shapes.input("Offsets");
  if (shapes.input("Mask")) shapes.require_one_per_row("Mask", emission.first(emission.size() - 1), "Emission");

  if (emission.size() == 3) {
    if (offsets) fail("Offsets go with a packed Emission, but ", shapes.has_shape("Emission"), "; give Length instead");
    if (shapes.input("Length")) shapes.require_one_per_row("Length", emission.first(1), "Emission");
    return shapes.dim("Emission", 0);
  }
  if (shapes.input("Length"))
    fail("Length goes with a padded Emission, but ", shapes.has_shape("Emission"), "; give Offsets instead");
  if (!offsets) return Dim::constant(1);
  if (offsets.rank() != 1 || offsets.dim(0) == 0) fail(shapes.has_shape("Offsets"), "; it must be [sequences + 1]");
  return shapes.dim("Offsets", 0) - 1;
}

DType score_dtype(const Inference& shapes) { return computed_as(shapes.input("Emission").dtype()); }

Op::Batch padded_batch(std::vector<std::string> own, std::vector<std::string> shared) {
  own.insert(own.end(), {"Emission", "Length", "Mask"});
  shared.emplace_back("Transition");
  return {.rank = 3, .batched = own, .shared = shared, .has_plain_mean = true};
}

std::vector<ExampleTensor> example_scores(std::vector<ExampleTensor> more) {
  more.insert(more.begin(), {{"Emission", {2, 2}, {0, std::log(3), 0, 0}},
                             {"Transition", {4, 2}, {0, 0, 0, 0, 0, std::log(2), 0, std::log(2)}}});
  return more;
}

Sampler::Shape sample_scores_and_layout(const Sampler& sampler, bool whole_scores) {
  const int64_t tags = sampler.choose(1, std::clamp<int64_t>(sampler.size() / 8, 1, 80));
  const int64_t rows = ceil_div(sampler.size(), tags);
  const int64_t sequences = sampler.choose(1, 1 + rows / 8);
  Sampler::Shape shape = {rows};
  if (sampler.toss()) {
    sampler.offsets("Offsets", sequences, rows);
  } else {
    shape = {sequences, ceil_div(rows, sequences)};
    if (sampler.toss()) sampler.integers("Length", {sequences}, 0, shape[1]);
  }
  if (sampler.toss()) sampler.integers("Mask", shape, 0, 1);
  shape.push_back(tags);
  for (const auto& [input, dims] :
       {std::pair("Emission", shape), std::pair("Transition", Sampler::Shape{tags + kFirstMoveRow, tags})}) {
    whole_scores ? sampler.integers(input, dims, -9, 9) : sampler.normal(input, dims);
  }
  return shape;
}

}  // namespace crf

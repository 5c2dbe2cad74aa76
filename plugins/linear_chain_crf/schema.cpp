#include "schema.h"

#include <cmath>

namespace crf {
namespace {

void check_scores(const Inference& shapes) {
  const Tensor emission = shapes.input(kEmission);
  if (emission.rank() != 2 && emission.rank() != 3) {
    fail(shapes.has_shape(kEmission), "; it must be [rows, tags] or [sequences, steps, tags]");
  }
  if (std::ranges::count(emission.shape(), 0) > 0)
    fail(shapes.has_shape(kEmission), "; it needs at least one row and one tag");
  const int64_t tags = emission.dim(-1);
  if (tags > kMostTags) fail(shapes.has_shape(kEmission), "; the limit is ", kMostTags, " tags");

  const std::vector<int64_t> wanted =
      shapes.extents({shapes.dim(kEmission, -1) + kFirstMoveRow, shapes.dim(kEmission, -1)});
  const Tensor transition = shapes.input(kTransition);
  const bool fits = may_match(transition.shape(), wanted) &&
                    (transition.size() == OPDOCK_UNKNOWN_DIM || transition.dim(0) == transition.dim(1) + kFirstMoveRow);
  if (!fits) {
    fail(shapes.has_shape(kTransition), " but Emission has ", text_of(emission.shape()),
         "; it must be [tags + 2, tags], with the start scores, the end scores, and then a row for each tag");
  }
}

}  // namespace

std::vector<Port> input_ports(const std::vector<Port>& extra) {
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
  ports.insert(ports.begin() + kLabel, extra.begin(), extra.end());
  return ports;
}

std::vector<std::string> rules() {
  return offset_rules({"a length must be from 0 to {}", "a label must be a tag from 0 to {}, or ignore_index"});
}

Dim check_scores_and_layout(const Inference& shapes, int layout) {
  check_scores(shapes);
  const std::span<const int64_t> emission = shapes.input(kEmission).shape();
  const Tensor offsets = shapes.input(layout + kOffsets);
  if (shapes.input(layout + kMask))
    shapes.require_one_per_row(layout + kMask, emission.first(emission.size() - 1), kEmission);

  if (emission.size() == 3) {
    if (offsets) fail("Offsets go with a packed Emission, but ", shapes.has_shape(kEmission), "; give Length instead");
    if (shapes.input(layout + kLength)) shapes.require_one_per_row(layout + kLength, emission.first(1), kEmission);
    return shapes.dim(kEmission, 0);
  }
  if (shapes.input(layout + kLength))
    fail("Length goes with a padded Emission, but ", shapes.has_shape(kEmission), "; give Offsets instead");
  if (!offsets) return Dim::constant(1);
  if (offsets.rank() != 1 || offsets.dim(0) == 0)
    fail(shapes.has_shape(layout + kOffsets), "; it must be [sequences + 1]");
  return shapes.dim(layout + kOffsets, 0) - 1;
}

std::vector<ExampleTensor> example_scores(std::vector<ExampleTensor> more) {
  more.insert(more.begin(), {{"Emission", {2, 2}, {0, std::log(3), 0, 0}},
                             {"Transition", {4, 2}, {0, 0, 0, 0, 0, std::log(2), 0, std::log(2)}}});
  return more;
}

Sampler::Shape sample_scores_and_layout(const Sampler& sampler, int layout, bool whole_scores) {
  const int64_t tags = sampler.choose(1, std::clamp<int64_t>(sampler.size() / 8, 1, 80));
  const int64_t rows = ceil_div(sampler.size(), tags);
  const int64_t sequences = sampler.choose(1, 1 + rows / 8);
  Sampler::Shape shape = {rows};
  if (sampler.toss()) {
    sampler.offsets(layout + kOffsets, sequences, rows);
  } else {
    shape = {sequences, ceil_div(rows, sequences)};
    if (sampler.toss()) sampler.integers(layout + kLength, {sequences}, 0, shape[1]);
  }
  if (sampler.toss()) sampler.integers(layout + kMask, shape, 0, 1);
  shape.push_back(tags);
  for (const auto& [input, dims] :
       {std::pair(kEmission, shape), std::pair(kTransition, Sampler::Shape{tags + kFirstMoveRow, tags})}) {
    whole_scores ? sampler.integers(input, dims, -9, 9) : sampler.normal(input, dims);
  }
  return shape;
}

}  // namespace crf

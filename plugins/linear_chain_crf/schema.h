// The parts of the schema that all CRF ops share.
#pragma once

#include <opdock/sdk/schema.h>

#include "conventions.h"

namespace crf {

using namespace opdock::sdk;

inline constexpr DTypeSet kTags = dtype_set(DType::int64);

/// Emission, Transition, `extra`, the layout, and then `last`.
std::vector<Port> input_ports(const std::vector<Port>& extra = {}, const std::vector<Port>& last = {});
std::vector<std::string> rules();

/// Checks the inputs that all ops have, and returns the number of sequences.
Dim check_scores_and_layout(const Inference& shapes);

/// Of a number for each sequence.
DType score_dtype(const Inference& shapes);

/// For padded sequences. `own` are the op's own ports that have an item for each, and `shared` those that all share.
Op::Batch padded_batch(std::vector<std::string> own, std::vector<std::string> shared = {});

/// Two tags and two steps, whose four paths have the weights 1, 2, 3 and 6.
std::vector<ExampleTensor> example_scores(std::vector<ExampleTensor> more = {});

/// Describes the inputs that all ops have, and returns Emission's shape. Whole scores add up exactly, so ties stay
/// ties.
Sampler::Shape sample_scores_and_layout(const Sampler& sampler, bool whole_scores = false);

Op loss_op();
Op decoding_op();
Op marginals_op();
Op nbest_op();
Op entropy_op();
Op expected_score_op();
Op sample_op();
Op span_probability_op();

}  // namespace crf

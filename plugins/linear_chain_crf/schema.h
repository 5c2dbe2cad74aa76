// The parts of the schema that all CRF ops share.
#pragma once

#include <opdock/sdk/schema.h>

#include "conventions.h"

namespace crf {

using namespace opdock::sdk;

/// Emission, Transition, then `extra` (the loss's Label), then the layout.
std::vector<Port> input_ports(const std::vector<Port>& extra = {});
std::vector<std::string> rules();

/// Checks all inputs but Label, and returns the number of sequences.
Dim check_scores_and_layout(const Inference& shapes);

/// Two tags and two steps, whose four paths have the weights 1, 2, 3 and 6.
std::vector<ExampleTensor> example_scores(std::vector<ExampleTensor> more = {});

/// Describes all inputs but Label, and returns Emission's shape. Whole scores add up exactly, so ties stay ties.
Sampler::Shape sample_scores_and_layout(const Sampler& sampler, bool whole_scores = false);

Op loss_op();
Op decoding_op();
Op marginals_op();
Op nbest_op();

}  // namespace crf

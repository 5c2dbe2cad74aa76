// Batches for the CRF's tests, and their right answers by two methods that share nothing with the plugin.
#pragma once

#include <opdock/testing.h>

#include <cstdlib>
#include <vector>

namespace opdock::testing {

inline Op crf() { return op_under_test("linear_chain_crf"); }

/// The harness is thousands of times slower than a GPU, so some tests give it less. Its runs set this variable.
inline bool on_harness() { return std::getenv("OPDOCK_HARNESS_GPU") != nullptr; }

/// Random float64 Emission and Transition, with Label and Offsets.
Tensors packed_batch(const std::vector<int64_t>& lengths, int64_t tags, uint64_t seed = 1, double deviation = 1);
/// The same sequences with Length, and with junk in the padding.
Tensors as_padded(const Tensors& packed);
Tensors without(Tensors tensors, const std::string& name);
/// With an upstream gradient of ones.
Tensors loss_and_gradients(Tensors batch, const Attributes& attributes = {}, const CallOptions& target = {});
/// Forbids, at this score, what BIO forbids: tag 0 is O, odd tags begin a span, and each even one continues the last.
void constrain_to_bio(Tensors& batch, double forbidden);
/// With one more tag, which only it may enter. That fails the guard of the sweeps that carry values, and changes
/// nothing.
Tensors with_unreachable_tag(const Tensors& batch);
/// Rounded to float32, and still float64.
inline Tensors held_by_float32(const Tensors& batch) {
  return floats_as(floats_as(batch, DType::float32), DType::float64);
}

/// Enough sequences to fill the widest lanes, and then a few for the other arrangement.
std::vector<int64_t> many_lengths(int64_t longest);
inline Attributes partly_labelled() { return {{"unknown_index", int64_t{-1}}}; }
/// Expects these results of the loss and its gradient op, on every device, instruction set and precision.
void expect_everywhere(const Tensors& batch, const Tensors& want, const Attributes& attributes = {});

struct ScoredPath {
  std::vector<int64_t> tags;
  double score;
};

/// Every path through one sequence of a packed batch.
std::vector<ScoredPath> all_paths(const Tensors& batch, int64_t sequence);
/// Minus the logarithm of each path's probability, with all its digits even for a path that is all but certain.
std::vector<double> surprisals_of(const std::vector<ScoredPath>& paths);

// LogLikelihood and both gradients of a packed batch. A negative label is unknown, and there may be Candidates.
Tensors by_enumeration(const Tensors& batch);
Tensors by_logarithms(const Tensors& batch);

}  // namespace opdock::testing

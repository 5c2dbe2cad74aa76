// Seeded properties: the same cases on every run. RC_PARAMS="seed=N max_success=M" tries others.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>
#include <cstdlib>

#include "batches.h"

namespace opdock::testing {

template <class Property>
void expect_property(const Property& property) {
  setenv("RC_PARAMS", on_harness() ? "seed=1 max_success=25" : "seed=1 max_success=150", /*replace=*/0);
  EXPECT_TRUE(rc::check(property));
}

inline int64_t pick(int64_t low, int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

inline Tensors any_batch(int64_t most_sequences, int64_t longest, int64_t most_tags, double deviation) {
  std::vector<int64_t> lengths(pick(1, most_sequences));
  for (int64_t& length : lengths) length = pick(0, longest);
  lengths[0] += 1;
  return packed_batch(lengths, pick(1, most_tags), pick(0, 1 << 30), deviation);
}

// Steep emissions and sparse transitions make states underflow, and then matter again.
inline Tensors hostile_batch(int64_t most_sequences, int64_t longest, int64_t most_tags) {
  Tensors batch = any_batch(most_sequences, longest, most_tags, *rc::gen::element(1.0, 15.0, 40.0, 300.0));
  batch["Transition"] = random_normal(batch["Transition"].shape(), pick(0, 1000), *rc::gen::element(1.0, 1.0, 100.0));
  const double low = *rc::gen::element(-HUGE_VAL, -1e6, -1e4, -300.0, -60.0);
  const double shift = *rc::gen::element(0.0, 100.0, -1e4);
  const int64_t sparseness = pick(0, 6);
  for (double& score : batch["Transition"].elements<double>()) score = shift + (pick(0, 9) < sparseness ? low : score);
  for (int64_t& label : batch["Label"].elements<int64_t>()) label = pick(0, 1) == 0 ? -1 : label;
  return held_by_float32(batch);
}

}  // namespace opdock::testing

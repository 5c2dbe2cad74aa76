// Seeded properties: the same cases on every run. RC_PARAMS="seed=N max_success=M" tries others.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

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

}  // namespace opdock::testing

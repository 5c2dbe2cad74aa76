// A sequence's steps and scratch, as the method of log products takes them on a CPU.
#pragma once

#include "cpu/sequences.h"
#include "log_product_sweeps.h"

OPDOCK_KERNELS_BEGIN

struct LiveRows {
  int64_t begin;
  const int64_t* listed;  ///< Null without holes.

  HWY_INLINE int64_t operator()(int64_t step) const { return listed ? listed[step] : begin + step; }
};

/// `buffer` has room for a number for each step.
inline LiveSteps<LiveRows> live_steps(const Layout& layout, const Sequence& sequence, int64_t* buffer) {
  if (!sequence.has_holes()) return {{sequence.begin, nullptr}, sequence.steps};
  for_each_step(layout, sequence, [&](int64_t row, int64_t step) { buffer[step] = row; });
  return {{sequence.begin, buffer}, sequence.steps};
}

struct LogProductScratch {
  LogProductScratch(int tags, int64_t steps, PathValue kind, Arena& arena)
      : history(tags, steps, kind, arena), rows(arena.take<double>(log_product_rows(tags))) {}

  LogHistory history;
  double* rows;
};

OPDOCK_KERNELS_END

// Counts spans as conlleval does: one is correct if its type, its start and its end all are.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/spans.h"

namespace opdock {

struct SpanCounts {
  int64_t correct = 0;
  int64_t predicted = 0;
  int64_t gold = 0;

  /// Each is 0 where there is nothing to divide by.
  double precision() const;
  double recall() const;
  double f1() const;
};

struct SpanScore {
  SpanCounts overall;
  std::map<std::string, SpanCounts> by_type;
};

/// `offsets` are those of the sentences.
SpanScore count_spans(const RowTags& gold, const RowTags& predicted, const std::vector<int64_t>& offsets);

}  // namespace opdock

#include "train/span_counts.h"

#include <algorithm>
#include <tuple>

namespace opdock {
namespace {

double ratio(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

using Span = std::tuple<int64_t, int64_t, std::string_view>;  // Its first row, its last, and its type.

std::vector<Span> spans_in(const RowTags& tags, int64_t begin, int64_t end) {
  std::vector<Span> spans;
  for (int64_t row = begin; row < end; ++row) {
    if (row > begin && tags[row].continues(tags[row - 1])) {
      std::get<1>(spans.back()) = row;
    } else if (tags[row].is_inside) {
      spans.emplace_back(row, row, tags[row].type);
    }
  }
  return spans;
}

}  // namespace

double SpanCounts::precision() const { return ratio(correct, predicted); }
double SpanCounts::recall() const { return ratio(correct, gold); }
double SpanCounts::f1() const { return ratio(2 * correct, predicted + gold); }

SpanScore count_spans(const RowTags& gold, const RowTags& predicted, const std::vector<int64_t>& offsets) {
  SpanScore score;
  const auto count = [&](const Span& span, int64_t SpanCounts::*kind) {
    ++(score.overall.*kind);
    ++(score.by_type[std::string(std::get<2>(span))].*kind);
  };
  for (size_t sentence = 0; sentence + 1 < offsets.size(); ++sentence) {
    const std::vector<Span> right = spans_in(gold, offsets[sentence], offsets[sentence + 1]);
    for (const Span& span : right) count(span, &SpanCounts::gold);
    for (const Span& span : spans_in(predicted, offsets[sentence], offsets[sentence + 1])) {
      count(span, &SpanCounts::predicted);
      if (std::ranges::binary_search(right, span)) count(span, &SpanCounts::correct);
    }
  }
  return score;
}

}  // namespace opdock

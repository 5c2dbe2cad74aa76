// Checks a batch's layout and labels, orders its sequences by length, and moves their live rows in and out.
#pragma once

#include <opdock/sdk/cpu/convert.h>

#include <algorithm>
#include <span>

#include "layout.h"

OPDOCK_KERNELS_BEGIN

struct Sequence {
  int64_t index;
  int64_t begin;  ///< From its first live row to past its last.
  int64_t end;
  int64_t steps;
  bool partial;  ///< Whether it has candidates, or an unknown label.

  bool has_holes() const { return end - begin != steps; }
};

/// Calls visit(row, step) for each live row.
template <class Visit>
HWY_INLINE void for_each_step(const Layout& layout, const Sequence& sequence, const Visit& visit) {
  const bool all_live = !sequence.has_holes();
  for (int64_t row = sequence.begin, step = 0; row < sequence.end; ++row) {
    if (all_live || layout.is_live(row)) visit(row, step++);
  }
}

class Sequences {
 public:
  Sequences(const Layout& layout, Arena& arena) : layout_(layout), all_(arena.take<Sequence>(layout.sequences)) {}

  /// Throws a Fault for bad data.
  void survey() {
    Fault fault;
    layout_.offsets.require_good();
    for (int64_t index = 0; index < layout_.sequences; ++index) {
      if (!layout_.check_length(index, fault)) throw Fault(fault);
      all_[index] = survey_one(index);
      steps_ += all_[index].steps;
    }
    const auto longer = [](const Sequence& a, const Sequence& b) {
      return a.steps != b.steps ? a.steps > b.steps : a.index < b.index;
    };
    if (!std::ranges::is_sorted(all(), longer)) std::ranges::sort(all(), longer);
  }

  /// Longest first.
  std::span<Sequence> all() const { return {all_, static_cast<size_t>(layout_.sequences)}; }
  int64_t steps() const { return steps_; }

 private:
  template <class Integer>
  bool are_all_tags(const Integer* labels, int64_t count) const {
    const auto highest = static_cast<Integer>(layout_.tags - 1);
    Vec<Integer> signs = splat(Integer{0});
    for (int64_t at = 0; at < count; at += kLanes<Integer>) {
      const Vec<Integer> some = load_up_to(labels + at, count - at, Integer{0});
      signs = signs | some | (splat(highest) - some);
    }
    return hn::AllFalse(kTag<Integer>, signs < splat(Integer{0}));
  }

  // The usual case, which vectors can confirm: every row is live, and has a tag for its label.
  bool is_plain(RowSpan span) const {
    if (layout_.mask && std::find(layout_.mask + span.begin, layout_.mask + span.end, 0) != layout_.mask + span.end)
      return false;
    if (!layout_.labels) return true;
    const auto is_tag = [&](int64_t label) { return label >= 0 && label < layout_.tags; };
    if (is_tag(layout_.ignore_index) || (layout_.has_unknown_index && is_tag(layout_.unknown_index))) return false;
    const void* const labels = layout_.labels.data;
    return layout_.labels.wide ? are_all_tags(static_cast<const int64_t*>(labels) + span.begin, span.end - span.begin)
                               : are_all_tags(static_cast<const int32_t*>(labels) + span.begin, span.end - span.begin);
  }

  Sequence survey_one(int64_t index) const {
    const RowSpan span = layout_.span(index);
    const bool has_candidates = layout_.candidates != nullptr;
    if (is_plain(span)) return {index, span.begin, span.end, span.end - span.begin, has_candidates};
    Sequence sequence{index, span.begin, span.begin, 0, has_candidates};
    Fault fault;
    for (int64_t row = span.begin; row < span.end; ++row) {
      if (!layout_.is_live(row)) continue;
      if (!layout_.check_label(row, fault)) throw Fault(fault);
      if (sequence.steps++ == 0) sequence.begin = row;
      sequence.end = row + 1;
      sequence.partial |= layout_.may_be_partial && layout_.known_tag(row) == kUnknownTag;
    }
    return sequence;
  }

  const Layout& layout_;
  Sequence* all_;
  int64_t steps_ = 0;
};

/// A sequence's live rows, one after another: where they lie if they can be read there, and otherwise in `buffer`.
template <class T>
const T* contiguous_rows(Floats<T> emission, const Layout& layout, const Sequence& sequence, T* buffer) {
  const int tags = layout.tags;
  if (!sequence.has_holes()) return readable(emission, sequence.begin * tags, sequence.steps * tags, buffer);
  for_each_step(layout, sequence,
                [&](int64_t row, int64_t step) { copy_in(emission, row * tags, tags, buffer + step * tags); });
  return buffer;
}

/// The same, for its labels.
inline Integers contiguous_labels(const Layout& layout, const Sequence& sequence, int32_t* buffer) {
  const Integers labels = layout.labels;
  if (!sequence.has_holes()) {
    const int64_t bytes_each = labels.wide ? sizeof(int64_t) : sizeof(int32_t);
    return {static_cast<const std::byte*>(labels.data) + sequence.begin * bytes_each, labels.wide};
  }
  for_each_step(layout, sequence, [&](int64_t row, int64_t step) { buffer[step] = static_cast<int32_t>(labels[row]); });
  return {buffer, false};
}

/// Writes all rows that the sequence owns. Those that are not live get zeros, and so do all if `rows` is null.
/// Without holes, `rows` must come from writable().
template <class T>
void scatter_rows(const T* rows, const Layout& layout, const Sequence& sequence, Floats<T> output) {
  const int tags = layout.tags;
  const RowSpan owned = layout.owned(sequence.index);
  int64_t unwritten = owned.begin;
  const auto skip_to = [&](int64_t row) {
    if (row > unwritten) fill_zeros(output, unwritten * tags, (row - unwritten) * tags);
  };
  if (rows && sequence.has_holes()) {
    for_each_step(layout, sequence, [&](int64_t row, int64_t step) {
      skip_to(row);
      copy_out(rows + step * tags, output, row * tags, tags);
      unwritten = row + 1;
    });
  } else if (rows) {
    skip_to(sequence.begin);
    commit(rows, output, sequence.begin * tags, sequence.steps * tags);
    unwritten = sequence.end;
  }
  skip_to(owned.end);
}

OPDOCK_KERNELS_END

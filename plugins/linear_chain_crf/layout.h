// Which rows of Emission make up each sequence, on every device.
#pragma once

#include <opdock/sdk/kernel.h>
#include <opdock/sdk/reduction.h>

#include "conventions.h"

OPDOCK_KERNELS_BEGIN

using namespace ::crf;

struct RowSpan {
  int64_t begin;
  int64_t end;
};

inline constexpr int kUnknownTag = -1;

/// A partly labelled sequence is solved twice: over all paths, and over those that agree with its labels.
enum Paths { kAllPaths, kLabelledPaths };

struct Layout {
  int tags;
  int64_t rows;
  int64_t sequences;
  int64_t width;  ///< The most rows that one sequence can have.
  uint32_t length_port;
  uint32_t label_port = 0;
  Offsets offsets;
  Integers lengths;
  const uint8_t* mask;
  // The rest is only for the loss, which has labels, candidates or both.
  Integers labels;
  const uint8_t* candidates = nullptr;
  int64_t ignore_index = 0;
  int64_t unknown_index = 0;
  bool labelled;
  bool has_unknown_index = false;
  bool may_be_partial = false;  ///< Whether a step may be left more than one tag.

  Layout(const Call& call, bool is_loss) : length_port(call.input_position("Length")), labelled(is_loss) {
    const Tensor emission = call.input("Emission");
    const uint32_t offsets_port = call.input_position("Offsets");
    const Tensor bounds = call.input(offsets_port);
    tags = static_cast<int>(emission.dim(-1));
    rows = emission.size() / tags;
    width = emission.dim(-2);
    sequences = bounds ? bounds.size() - 1 : rows / width;
    offsets = {bounds.integers(), offsets_port, sequences, rows};
    lengths = call.input(length_port).integers();
    mask = call.input("Mask").data<const uint8_t>();
    if (!labelled) return;
    label_port = call.input_position("Label");
    labels = call.input(label_port).integers();
    ignore_index = call.attribute("ignore_index").integer();
    has_unknown_index = static_cast<bool>(call.attribute("unknown_index"));
    if (has_unknown_index) unknown_index = call.attribute("unknown_index").integer();
    candidates = call.input("Candidates").data<const uint8_t>();
    may_be_partial = has_unknown_index || call.input("Candidates");
  }

  int64_t usual_steps() const { return rows / greater<int64_t>(sequences, 1); }

  /// The rows that a sequence owns, its padding included.
  OPDOCK_KERNEL_INLINE RowSpan owned(int64_t sequence) const {
    if (offsets) return {offsets[sequence], offsets[sequence + 1]};
    return {sequence * width, (sequence + 1) * width};
  }
  OPDOCK_KERNEL_INLINE RowSpan span(int64_t sequence) const {
    const RowSpan all = owned(sequence);
    return {all.begin, lengths ? all.begin + lengths[sequence] : all.end};
  }
  /// For a row within a span.
  OPDOCK_KERNEL_INLINE bool is_live(int64_t row) const {
    return (!mask || mask[row] != 0) && (!labels || labels[row] != ignore_index);
  }
  OPDOCK_KERNEL_INLINE bool is_unknown(int64_t label) const { return has_unknown_index && label == unknown_index; }
  /// For a live row. Where no label can be unknown, candidates take the place of them all.
  OPDOCK_KERNEL_INLINE int known_tag(int64_t row) const {
    if (!labels || (has_unknown_index ? labels[row] == unknown_index : candidates != nullptr)) return kUnknownTag;
    return static_cast<int>(labels[row]);
  }
  /// Whether the labelled paths may have `tag` in a row whose known_tag() is `known`.
  OPDOCK_KERNEL_INLINE bool allows(int64_t row, int known, int tag) const {
    return (known == kUnknownTag || known == tag) && (!candidates || candidates[row * tags + tag] != 0);
  }

  // Each check returns false, and fills `fault`, for a bad value.

  OPDOCK_KERNEL_INLINE bool check_length(int64_t sequence, Fault& fault) const {
    if (!lengths || (lengths[sequence] >= 0 && lengths[sequence] <= width)) return true;
    fault = {length_port, kLengthFits, sequence, lengths[sequence], width};
    return false;
  }

  /// For a live row.
  OPDOCK_KERNEL_INLINE bool check_label(int64_t row, Fault& fault) const {
    if (!labels || (labels[row] >= 0 && labels[row] < tags) || is_unknown(labels[row])) return true;
    fault = {label_port, kLabelIsTag, row, labels[row], tags - 1};
    return false;
  }
};

OPDOCK_KERNELS_END

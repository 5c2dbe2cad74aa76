// What the schemas and the kernels agree on: limits, the rules of data errors, and the rows of Transition.
#pragma once

#include <opdock/sdk/offsets.h>

namespace crf {

inline constexpr int kMostTags = 4096;
inline constexpr int64_t kMostPaths = 1024;

enum Rule : unsigned {
  kLengthFits = opdock::sdk::kFirstOwnRule,
  kLabelIsTag,
  kNoiseIsUniform,
  kSpanStartIsLive,
  kSpanEndsInSequence,
  kSpanTagIsTag
};

// The rows of Transition. Row kFirstMoveRow + i holds the moves from tag i.
enum TransitionRow { kStartRow, kEndRow, kFirstMoveRow };

}  // namespace crf

// Where each port, attribute and rule stands in the schemas.
#pragma once

#include <opdock/sdk/offsets.h>

namespace crf {

inline constexpr int kMostTags = 4096;
inline constexpr int64_t kMostPaths = 1024;

// Every op starts with these two. The layout's three ports follow them, or the loss's Label.
enum Input { kEmission, kTransition, kLabel, kUpstream = 6 };
enum LayoutPort { kOffsets, kLength, kMask };
inline constexpr int kLayoutWithLabel = 3;
inline constexpr int kLayoutWithoutLabel = 2;

enum LossAttribute { kIgnoreIndex, kUnknownIndex, kReduction };
enum LossOutput { kLogLikelihood, kAlpha, kEmissionExps, kTransitionExps };
enum GradientOutput { kEmissionGradient, kTransitionGradient, kFusedLoss };
enum MarginalsOutput { kMarginals, kLogPartition };
enum DecodingOutput { kPaths, kScores };
enum NBestAttribute { kPathCount };

enum Rule : unsigned { kLengthFits = opdock::sdk::kFirstOwnRule, kLabelIsTag };

// The rows of Transition. Row kFirstMoveRow + i holds the moves from tag i.
enum TransitionRow { kStartRow, kEndRow, kFirstMoveRow };

}  // namespace crf

// Viterbi's algorithm, as every device does it.
//
// best[t][j] = max over i of (best[t-1][i] + Transition[i][j]), plus the emission, minus the step's own maximum.
// Without that last part the scores would grow until float32 could no longer tell them apart. The back-pointer is the
// lowest i that reaches the maximum.
#pragma once

#include "layout.h"

OPDOCK_KERNELS_BEGIN

/// What a call of crf_decoding or crf_nbest asks for.
template <class T>
struct Decoding {
  Layout layout;
  Floats<T> emission;
  Floats<T> transition;
  int count = 1;  ///< Paths for each sequence.
  int64_t* paths;
  T* scores;

  explicit Decoding(const Call& call)
      : layout(call, /*is_loss=*/false),
        emission(call.input("Emission").floats<T>()),
        transition(call.input("Transition").floats<T>()) {
    const AttributeValue several = call.attribute_if_any("n");
    if (several) count = static_cast<int>(several.integer());
    paths = call.output(several ? "Paths" : "ViterbiPath").data<int64_t>();
    scores = call.output(several ? "Scores" : "Score").data<T>();
  }

  OPDOCK_KERNEL_INLINE T score(int row, int tag) const { return transition[int64_t{row} * layout.tags + tag]; }
};

/// How a sequence's best path ends.
struct BestEnding {
  double score;  ///< -inf if no path is legal, and NaN if any score was.
  int tag;

  OPDOCK_KERNEL_INLINE bool is_path() const { return score > -kInfinity<double> && score < kInfinity<double>; }
};

/// From the last step's `best`, and the sum of the maxima that were subtracted.
template <class T>
OPDOCK_KERNEL_INLINE BestEnding best_ending(const Decoding<T>& decoding, const T* best, double subtracted) {
  T highest = -kInfinity<T>;
  int last = 0;
  for (int tag = 0; tag < decoding.layout.tags; ++tag) {
    const T score = best[tag] + decoding.score(kEndRow, tag);
    if (score != score) return {kNaN<double>, 0};
    if (score > highest) last = tag;
    highest = greater(highest, score);
  }
  return {subtracted + highest, last};
}

OPDOCK_KERNELS_END

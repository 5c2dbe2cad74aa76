// e of scaling.h, and the labelled path's scores. Nothing here depends on the step before, so it is all parallel.
#pragma once

#include "cuda/work.h"

OPDOCK_KERNELS_BEGIN

/// Writes a step's row of e, from score(tag), which may read that row. Returns what the centring took, or NaN if the
/// step cannot be scaled. A group with nothing to do gives 0 for `tags`.
template <class T, class Score>
OPDOCK_KERNEL_INLINE double exponentiate_row(const Batch<T>& batch, StepEnds step, int tags, LaneGroup group,
                                             const Score& score, T* e) {
  const Floats<T> transition = batch.request.transition;
  const Peaks<T> peaks = *batch.model.peaks;
  T peak = -kInfinity<T>;
  for (int tag = group.rank(); tag < tags; tag += group.size) peak = LargestOrNaN()(peak, score(tag));
  peak = group.reduce(peak, LargestOrNaN());

  T biased_peak = -kInfinity<T>;
  for (int tag = group.rank(); tag < tags; tag += group.size) {
    const T bias =
        step.first ? transition[kStartRow * tags + tag] - peaks.start : batch.model.column_peaks[tag] - peaks.move;
    T biased = score(tag) - peak + bias;
    if (step.last) biased += transition[kEndRow * tags + tag] - peaks.end;
    biased_peak = LargestOrNaN()(biased_peak, e[tag] = biased);
  }
  biased_peak = group.reduce(biased_peak, LargestOrNaN());

  for (int tag = group.rank(); tag < tags; tag += group.size) e[tag] = std::exp(e[tag] - biased_peak);
  const bool sound = peaks.usable && biased_peak >= Guard<T>::kLowestStep;
  return sound ? static_cast<double>(peak) + static_cast<double>(biased_peak) : kNaN<double>;
}

/// What the labelled path gains at a position, whose label has this emission.
template <class T>
OPDOCK_KERNEL_INLINE double gold_step(const Batch<T>& batch, StepEnds step, const Position* position, T emission) {
  const Request<T>& request = batch.request;
  double gold = emission;
  gold += request.transition[request.move_index(step.first ? -1 : position[-1].tag, position->tag)];
  if (step.last) gold += request.transition[int64_t{kEndRow} * request.layout.tags + position->tag];
  return gold;
}

// A group of lanes for each position.
template <class T>
__global__ void exponentiate_steps(Work<T> work, LaneGroup group) {
  const Layout& layout = work.request.layout;
  const int64_t at = group.index();
  const Step step(work.index, at, layout.rows);
  for (int paths = 0; paths < work.passes; ++paths) {
    const int tags = step.live && work.takes(paths, step.sequence) ? layout.tags : 0;
    const auto score = [&](int tag) { return work.score(paths, step.position, tag); };
    const double shift = exponentiate_row(work, step, tags, group, score, work.trellis(paths).e(at));
    if (tags > 0 && group.rank() == 0) work.trellis(paths).shifts[at] = shift;
  }
  if (!step.live || !work.has_gold(kAllPaths, step.sequence) || group.rank() != 0) return;
  const T emission = work.score(kAllPaths, step.position, step.position.tag);
  work.gold_steps[at] = gold_step(work, step, work.index.positions + at, emission);
}

OPDOCK_KERNELS_END

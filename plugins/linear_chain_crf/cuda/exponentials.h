// Each step's exponentials, and the labelled path's scores. Nothing here depends on the step before, so it is all
// parallel.
#pragma once

#include "cuda/work.h"

OPDOCK_KERNELS_BEGIN

/// Writes a step's exponentials, from score(tag), which may read them. Returns its largest score. A group with nothing
/// to do gives 0 for `tags`.
template <class T, class Score>
OPDOCK_KERNEL_INLINE T exponentiate_row(const Model<T>& model, StepEnds step, int tags, LaneGroup group,
                                        const Score& score, T* exps) {
  T peak = -kInfinity<T>;
  for (int tag = group.rank(); tag < tags; tag += group.size) peak = Largest()(peak, score(tag));
  peak = group.reduce(peak, Largest());
  const T* const weights = model.tag_weights + (step.first ? kStartRow : kFirstMoveRow) * tags;
  for (int tag = group.rank(); tag < tags; tag += group.size) {
    const T weight = step.last ? weights[tag] * model.tag_weights[kEndRow * tags + tag] : weights[tag];
    exps[tag] = std::exp(score(tag) - peak) * weight;
  }
  return peak;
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
    const T peak = exponentiate_row(work.model, step, tags, group, score, work.trellis(paths).exps(at));
    if (tags > 0 && group.rank() == 0) work.trellis(paths).peaks[at] = peak;
  }
  if (!step.live || !work.has_gold(kAllPaths, step.sequence) || group.rank() != 0) return;
  const T emission = work.score(kAllPaths, step.position, step.position.tag);
  work.gold_steps[at] = gold_step(work, step, work.index.positions + at, emission);
}

OPDOCK_KERNELS_END

// From alpha and beta to each step's marginals, each normalised by its own sum. It is parallel over the steps.
#pragma once

#include "cuda/work.h"

OPDOCK_KERNELS_BEGIN

/// What a trellis holds for a sequence.
enum class Outcome { unsolved, scaled, redone };

/// One position of one trellis.
template <class T>
class StepMarginals {
 public:
  /// The whole warp calls it, unless the group is one thread.
  OPDOCK_KERNEL_INLINE StepMarginals(const Trellis<T>& trellis, int64_t at, Outcome outcome, LaneGroup group)
      : trellis_(trellis), at_(at), solved_(outcome != Outcome::unsolved), scaled_(outcome == Outcome::scaled) {
    for (int tag = group.rank(); scaled_ && tag < trellis_.tags; tag += group.size)
      sum_ += std::fabs(trellis_.alpha(at)[tag]) * trellis_.beta(at)[tag];
    sum_ = group.reduce(sum_, Add());
  }

  OPDOCK_KERNEL_INLINE T operator[](int tag) const {
    if (!scaled_) return solved_ ? trellis_.beta(at_)[tag] : 0;
    return std::fabs(trellis_.alpha(at_)[tag]) * trellis_.beta(at_)[tag] / sum_;
  }

  /// Leaves, in place of alpha and the exponentials, the two factors whose product, with the next position's, is the
  /// expected move over W. Where there is no such move, they are 0.
  OPDOCK_KERNEL_INLINE void prepare_counts(int tag, StepEnds step, T share) const {
    T& leaving = trellis_.alpha(at_)[tag];
    T& arriving = trellis_.exps(at_)[tag];
    leaving = scaled_ && !step.last ? std::fabs(leaving) / sum_ * trellis_.factors[at_] * share : 0;
    arriving = scaled_ && !step.first ? arriving * trellis_.beta(at_)[tag] : 0;
  }

 private:
  Trellis<T> trellis_;
  int64_t at_;
  bool solved_;
  bool scaled_;
  T sum_ = 0;
};

template <class T>
OPDOCK_KERNEL_INLINE Outcome outcome_at(const Work<T>& work, int paths, const Step& step) {
  if (!step.live || !work.takes(paths, step.sequence) || work.is_forbidden(step.position.sequence))
    return Outcome::unsolved;
  return work.trellis(paths).solutions[step.position.sequence].redone ? Outcome::redone : Outcome::scaled;
}

// A group of lanes for each position.
template <class T>
__global__ void write_marginals(Work<T> work, LaneGroup group) {
  const Request<T>& request = work.request;
  const int tags = request.layout.tags;
  const int64_t at = group.index();
  const Step step(work.index, at, request.layout.rows);
  const StepMarginals<T> all(work.all_paths, at, outcome_at(work, kAllPaths, step), group);
  const StepMarginals<T> labelled(work.labelled_paths, at, outcome_at(work, kLabelledPaths, step), group);
  if (at >= request.layout.rows) return;

  const int64_t sequence = step.position.sequence;
  const bool counts = step.live && !work.is_forbidden(sequence);
  const bool has_gold = counts && request.layout.labelled && !step.sequence.partial;
  const T weight = counts ? request.weight_of(sequence, work.factor()) : 0;
  const T share = counts ? work.share_of(sequence) : 0;
  const bool bad = !step.exists || step.sequence.bad;
  for (int tag = group.rank(); tag < tags; tag += group.size) {
    const T slope = all[tag] - (has_gold ? T(tag == step.position.tag ? 1 : 0) : labelled[tag]);
    if (request.per_step)
      request.per_step.set((step.exists ? step.position.row : at) * tags + tag, bad ? kNaN<T> : weight * slope);
    if (!work.slice_sums) continue;
    if (step.first) work.ends[(sequence * 2 + kStartRow) * tags + tag] = share * slope;
    if (step.last) work.ends[(sequence * 2 + kEndRow) * tags + tag] = share * slope;
    all.prepare_counts(tag, step, share);
    if (work.passes == 2) labelled.prepare_counts(tag, step, -share);
  }
}

OPDOCK_KERNELS_END

// What neighbouring pieces hold at the step where they meet. They must agree there.
#pragma once

#include "cpu/cut.h"

OPDOCK_KERNELS_BEGIN

/// A row is a vector for each of `size` numbers, with a piece in each lane.
template <class T>
class Joints {
 public:
  Joints(const Cut<T>& cut, int size, Arena& arena)
      : pieces_(cut.pieces),
        size_(size),
        stride_((cut.groups() + 1) * kLanes<T>),
        entering_(arena.take<T>(size, stride_)),
        leaving_(arena.take<T>(size, stride_)) {}

  /// The rows at the first joint of a group's pieces, and at their second.
  void record(int64_t group, const T* entering, const T* leaving) const {
    for (int at = 0; at < size_; ++at) {
      T* const after_a_piece = leaving_ + at * stride_ + group * kLanes<T> + 1;
      store(load(entering + at * kLanes<T>), entering_ + at * stride_ + group * kLanes<T>);
      store(load(leaving + at * kLanes<T>), after_a_piece);
      if (group == 0) after_a_piece[-1] = 0;
    }
  }

  // The two tests are of the first joints of a group's pieces. The group before must have been recorded too.

  bool are_equal(int64_t group) const {
    Mask differing = hn::FirstN(kTag<T>, 0);
    for (int at = 0; at < size_; ++at)
      differing = hn::Or(differing, hn::Not(entering(group, at) == leaving(group, at)));
    return has_no_joint_in(group, differing);
  }

  /// The smallest numbers count as much as the largest, since they may matter later.
  bool are_proportional(int64_t group) const {
    constexpr T kRounding = sizeof(T) == sizeof(float) ? 0x1p-19 : 0x1p-47;
    Vec<T> largest = splat(T{0});
    Vec<T> beside_largest = splat(T{0});
    for (int at = 0; at < size_; ++at) {
      beside_largest = hn::IfThenElse(entering(group, at) > largest, leaving(group, at), beside_largest);
      largest = hn::Max(largest, entering(group, at));
    }
    const Vec<T> ratio = largest / beside_largest;
    const Vec<T> flushed = hn::Max(ratio, splat(T{1})) * splat(2 * std::numeric_limits<T>::min());
    Mask agreeing = ratio < splat(kInfinity<T>);
    for (int at = 0; at < size_; ++at) {
      const Vec<T> difference = hn::Abs(hn::NegMulAdd(ratio, leaving(group, at), entering(group, at)));
      agreeing = hn::And(agreeing, difference <= hn::MulAdd(entering(group, at), splat(kRounding), flushed));
    }
    return has_no_joint_in(group, hn::Not(agreeing));
  }

 private:
  using Mask = hn::Mask<hn::ScalableTag<T>>;

  Vec<T> entering(int64_t group, int at) const { return load(entering_ + at * stride_ + group * kLanes<T>); }
  Vec<T> leaving(int64_t group, int at) const { return load(leaving_ + at * stride_ + group * kLanes<T>); }

  bool has_no_joint_in(int64_t group, Mask lanes) const {
    const Mask pieces = hn::FirstN(kTag<T>, lesser<int64_t>(pieces_ - group * kLanes<T>, kLanes<T>));
    return hn::AllFalse(kTag<T>, hn::AndNot(hn::FirstN(kTag<T>, group == 0 ? 1 : 0), hn::And(pieces, lanes)));
  }

  int64_t pieces_;
  int size_;
  int64_t stride_;
  T* entering_;  // By number, and then by the piece that comes after the joint.
  T* leaving_;
};

/// Worse ones come later.
enum class CutOutcome {
  solved,
  joints_differ,  ///< A wider overlap may help.
  unsound,        ///< None will: a piece has steep scores, or a NaN.
};

/// Has the threads call sweep(group, task, worker) for each group, and tests each group's joints with agree(group).
/// `sweep` returns false if no cut could serve. A task ends at its first failure.
template <class T, class Sweep, class Agree>
CutOutcome sweep_groups(const Call& call, const Cut<T>& cut, const Sweep& sweep, const Agree& agree) {
  CutOutcome outcomes[Cut<T>::kMostTasks] = {};
  call.parallel_for(cut.tasks(), [&](int64_t task, int worker) {
    CutOutcome outcome = CutOutcome::solved;
    const int64_t first = cut.first_group_of(task);
    for (int64_t group = first; group < cut.first_group_of(task + 1) && outcome == CutOutcome::solved; ++group) {
      if (!sweep(group, task, worker)) {
        outcome = CutOutcome::unsound;
      } else if (group > first && !agree(group)) {
        outcome = CutOutcome::joints_differ;
      }
    }
    outcomes[task] = outcome;
  });
  if (const CutOutcome worst = std::ranges::max(outcomes); worst != CutOutcome::solved) return worst;
  for (int64_t task = 0; task < cut.tasks(); ++task) {
    if (!agree(cut.first_group_of(task))) return CutOutcome::joints_differ;
  }
  return CutOutcome::solved;
}

OPDOCK_KERNELS_END

// One long chain in pieces, for the sweeps that carry values or draw samples.
#pragma once

#include "cpu/flush_to_zero.h"
#include "cpu/groups.h"
#include "cpu/joints.h"
#include "cpu/valued_forward.h"

OPDOCK_KERNELS_BEGIN

/// What a piece holds at a joint. Its neighbour's must be within their two slacks.
template <class T>
struct JointNumber {
  T value;
  T slack;
};

template <class T>
class ValuedPieces {
 public:
  using Forward = ValuedForward<T, LaneStrips<T>>;
  /// Of each side of a joint.
  static constexpr T kRounding = sizeof(T) == sizeof(float) ? 0x1p-19 : 0x1p-47;

  /// One side of a piece. `step` is the first after the joint, and `numbers` has room for what the piece holds there.
  struct Side {
    int lane;
    int64_t step;
    JointNumber<T>* numbers;
  };

  /// A joint has `joint_size` numbers. Chains are cut one at a time, so a call needs only one.
  ValuedPieces(const Call& call, const Layout& layout, int64_t joint_size, Arena& arena)
      : longest(longest_piece<T>(layout, kValuedCuts<T>)), call_(call), tags_(layout.tags), joint_size_(joint_size) {
    // No cut of a shorter chain has more pieces.
    const int64_t pieces = longest > 0 ? (Cut<T>(layout.width, kValuedCuts<T>[0]).groups() + 1) * kLanes<T> : 0;
    joints_ = arena.take<JointNumber<T>>(pieces, 2, joint_size);
  }

  /// The most steps of a piece, or 0 if no chain can be cut.
  int64_t longest;

  /// Tries each cut, and sets `tasks` to the last one's. sweep(Batch) fills the batch's sides, and returns whether its
  /// pieces passed the guard.
  template <class Sweep>
  CutOutcome run(const ValuedChain<T>& chain, int64_t& tasks, const Sweep& sweep) const {
    CutOutcome outcome = CutOutcome::joints_differ;
    for (const CutSizes sizes : kValuedCuts<T>) {
      const Cut<T> cut(chain.steps, sizes);
      if (cut.pieces == 0 || outcome != CutOutcome::joints_differ) break;
      tasks = cut.tasks();
      outcome = sweep_groups(
          call_, cut,
          [&](int64_t group, int64_t task, int worker) { return sweep_group(chain, cut, group, task, worker, sweep); },
          [&](int64_t group) { return joints_agree(cut, group); });
    }
    return outcome;
  }

  /// Fills a number for each tag from the alphas before a joint. The smallest count as much as the largest, since they
  /// may matter later.
  static void record_alphas(const Forward& forward, const Side& side) {
    record_shares(forward.model.scaled.tags, side.numbers,
                  [&](int tag) { return forward.scratch.alphas[forward.place_of(side.lane, side.step - 1, tag)]; });
  }

  template <class WeightOf>
  static void record_shares(int tags, JointNumber<T>* numbers, const WeightOf& weight_of) {
    T sum = 0;
    for (int tag = 0; tag < tags; ++tag) sum += weight_of(tag);
    const T flushed = 2 * std::numeric_limits<T>::min() / lesser(sum, T{1});
    for (int tag = 0; tag < tags; ++tag)
      numbers[tag] = {weight_of(tag) / sum, weight_of(tag) / sum * kRounding + flushed};
  }

  /// The pieces that a thread sweeps together.
  struct Batch {
    std::span<ValuedChain<T>> pieces;
    const int64_t* begins;  ///< Each one's first step in the chain.
    std::span<const Side> sides;
    int64_t task;
    bool begins_task;
    int worker;
  };

 private:
  template <class Sweep>
  bool sweep_group(const ValuedChain<T>& chain, const Cut<T>& cut, int64_t group, int64_t task, int worker,
                   const Sweep& sweep) const {
    const FlushToZero no_subnormals;
    ValuedChain<T> pieces[kLanes<T>];
    int64_t begins[kLanes<T>];
    Side sides[2 * kLanes<T>];
    size_t side_count = 0;
    for (int lane = 0; lane < cut.pieces_in(group); ++lane) {
      const int64_t index = group * kLanes<T> + lane;
      const int64_t first = (begins[lane] = cut.begin_of(group, lane)) * tags_;
      const int64_t steps = cut.length_of(group, lane);
      const bool is_last = index + 1 == cut.pieces;
      pieces[lane] = {chain.scores + first,
                      chain.values ? chain.values + first : nullptr,
                      chain.slopes ? chain.slopes + first : nullptr,
                      steps,
                      chain.weight,
                      chain.offset,
                      index == 0 ? 0 : cut.overlap,
                      is_last ? steps : cut.overlap + cut.own};
      if (index > 0) sides[side_count++] = {lane, pieces[lane].own_first, joints_ + (2 * index - 1) * joint_size_};
      if (!is_last) sides[side_count++] = {lane, pieces[lane].own_end, joints_ + 2 * index * joint_size_};
    }
    return sweep(Batch{{pieces, static_cast<size_t>(cut.pieces_in(group))},
                       begins,
                       {sides, side_count},
                       task,
                       group == cut.first_group_of(task),
                       worker});
  }

  bool joints_agree(const Cut<T>& cut, int64_t group) const {
    for (int lane = group == 0 ? 1 : 0; lane < cut.pieces_in(group); ++lane) {
      const JointNumber<T>* const entering = joints_ + (2 * (group * kLanes<T> + lane) - 1) * joint_size_;
      const auto agree = [](JointNumber<T> a, JointNumber<T> b) {
        return std::abs(a.value - b.value) <= a.slack + b.slack;
      };
      if (!std::equal(entering - joint_size_, entering, entering, agree)) return false;
    }
    return true;
  }

  const Call& call_;
  int tags_;
  int64_t joint_size_;
  JointNumber<T>* joints_;
};

OPDOCK_KERNELS_END

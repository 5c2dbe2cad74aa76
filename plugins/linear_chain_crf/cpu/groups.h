// Sorts the sequences into groups that are computed together, and finds each its scratch memory.
// Nothing here depends on the thread count, so neither do the results.
#pragma once

#include <utility>

#include "cpu/arrangement.h"
#include "cpu/flush_to_zero.h"
#include "cpu/sequences.h"

OPDOCK_KERNELS_BEGIN

struct Group {
  std::span<const Sequence> sequences;
  Arrangement arrangement;
  int64_t steps;            ///< Of all its sequences.
  int64_t overflow_offset;  ///< Negative if a worker's own scratch is enough.

  int64_t longest() const { return sequences[0].steps; }

  /// Calls visit(sequence, its place in the group, the steps of the sequences before it).
  template <class Visit>
  void for_each(const Visit& visit) const {
    int64_t row = 0;
    for (size_t at = 0; at < sequences.size(); row += sequences[at++].steps) visit(sequences[at], at, row);
  }
};

/// From 1 to `most`. It must not depend on the threads.
inline int64_t worthwhile_tasks(int tags, int64_t steps, int64_t most) {
  constexpr int64_t kMostTasks = 64;
  constexpr double kLeastTaskMoves = 4e5;  // About 30 us, which pays for waking a thread.
  const double moves = static_cast<double>(steps) * (tags + 8) * (tags + 8);
  return greater<int64_t>(lesser(static_cast<int64_t>(lesser<double>(moves / kLeastTaskMoves, kMostTasks)), most), 1);
}

/// Costs has `cycles`, which are StepCycles, and gives the scratch that a group needs, as a multiple of 64, in
/// lanes_bytes(longest, steps) and rows_bytes(steps). A sequence in pieces gets that of its rows.
template <class T, class Costs>
class Groups {
 public:
  Groups(const Call& call, const Layout& layout, Costs costs, Arena& arena)
      : tags_(layout.tags),
        costs_(costs),
        exceeds_cache_(layout.rows * layout.tags * int64_t{sizeof(T)} > kSurelyCached),
        groups_(arena.take<Group>(layout.sequences)) {
    const int64_t most_steps = lesser(layout.rows, layout.width * kMostGroupSize);
    const bool lanes_possible = takes_lanes(lesser<int64_t>(layout.sequences, kLanes<T>));
    const int64_t largest =
        greater(lanes_possible ? costs.lanes_bytes(layout.width, most_steps) : 0, costs.rows_bytes(most_steps));
    worker_bytes_ = lesser(largest, kMostWorkerBytes);
    workers_ = arena.take<std::byte>(call.thread_count(), worker_bytes_);
    // Larger groups have a place each. Together they hold each row at most once, so threads do not multiply this.
    if (largest == worker_bytes_) return;
    const int64_t all_rows = allowance(layout.rows);
    const int64_t most_groups = lesser(layout.sequences, all_rows / worker_bytes_ * 2 + 1);
    overflow_bytes_ = all_rows + most_groups * allowance(kStepsOfFixedScratch);
    overflow_ = arena.take<std::byte>(overflow_bytes_);
  }

  /// The longest come first.
  void form(std::span<const Sequence> sequences) {
    int64_t overflow_used = 0;
    while (!sequences.empty() && sequences[0].steps > 0) {
      Group group = next_group(sequences);
      if (bytes_of(group) > worker_bytes_)
        group.overflow_offset = std::exchange(overflow_used, overflow_used + bytes_of(group));
      if (overflow_used > overflow_bytes_) fail("its workspace is too small, which is a fault of the plugin");
      groups_[count_++] = group;
      if (group.arrangement == Arrangement::pieces) std::swap(groups_[cut_count_++], groups_[count_ - 1]);
      sequences = sequences.subspan(group.sequences.size());
    }
    empty_ = sequences;
  }

  /// Each is one sequence, whose pieces the threads share.
  std::span<const Group> in_pieces() const { return {groups_, cut_count_}; }
  /// Each goes to one thread.
  std::span<const Group> uncut() const { return {groups_ + cut_count_, groups_ + count_}; }
  /// The sequences that have no live step.
  std::span<const Sequence> empty_sequences() const { return empty_; }

  /// Calls run(group, next) for one task's uncut groups. Taking every so-manyth gives each task its share of the long
  /// ones. `next` has the task's next sequences, if they are worth fetching ahead.
  template <class Run>
  void for_each_of_task(int64_t task, int64_t tasks, const Run& run) const {
    for (size_t at = cut_count_ + task; at < count_; at += tasks) {
      const bool fetch = exceeds_cache_ && at + tasks < count_;
      run(groups_[at], fetch ? groups_[at + tasks].sequences : std::span<const Sequence>());
    }
  }

  /// Calls run(group, task, its scratch) for every group, without subnormal numbers. Those in pieces are of task 0.
  template <class Run>
  void run_all(const Call& call, int64_t tasks, const Run& run) const {
    for (const Group& group : in_pieces()) {
      const FlushToZero no_subnormals;
      run(group, 0, scratch_for(group, 0));
    }
    call.parallel_for(tasks, [&](int64_t task, int worker) {
      const FlushToZero no_subnormals;
      for_each_of_task(task, tasks, [&](const Group& group, std::span<const Sequence> /*next*/) {
        run(group, task, scratch_for(group, worker));
      });
    });
  }

  std::span<const Group> all() const { return {groups_, count_}; }

  Arena scratch_for(const Group& group, int worker) const {
    return Arena(group.overflow_offset < 0 ? workers_ + worker * worker_bytes_ : overflow_ + group.overflow_offset);
  }

 private:
  static constexpr int64_t kSurelyCached = int64_t{2} << 20;
  static constexpr int64_t kMostWorkerBytes = int64_t{8} << 20;  // Past the caches, there is no gain from reusing it.
  // Some of a group's arrays stop growing at this many steps or sooner, so each group needs them for itself.
  static constexpr int64_t kStepsOfFixedScratch = 256;

  Group next_group(std::span<const Sequence> sequences) const {
    const Group lanes = first_of(sequences, kLanes<T>, 1, Arrangement::lanes);
    const Arrangement arrangement = arrangement_for<T>(tags_, costs_.cycles, lanes.longest(), lanes.steps);
    if (arrangement == Arrangement::pieces) return first_of(sequences, 1, 1, Arrangement::pieces);
    if (arrangement == Arrangement::lanes &&
        bytes_of(lanes) <= greater(worker_bytes_, overflow_ ? allowance(lanes.steps) : 0))
      return lanes;
    // Much shorter sequences are left, since they may yet fill the lanes among themselves.
    return first_of(sequences, sequences_in_rows(tags_), ceil_div(lanes.longest(), 2), Arrangement::rows);
  }

  bool takes_lanes(int64_t equal_sequences) const {
    return arrangement_for<T>(tags_, costs_.cycles, 1, equal_sequences) == Arrangement::lanes;
  }

  // The most that a large group may take: enough for lanes that are three quarters full.
  int64_t allowance(int64_t steps) const {
    return greater(costs_.rows_bytes(steps),
                   takes_lanes(kLanes<T>) ? costs_.lanes_bytes(ceil_div(steps * 4, 3 * kLanes<T>), steps) : 0);
  }

  int64_t bytes_of(const Group& group) const {
    return group.arrangement == Arrangement::lanes ? costs_.lanes_bytes(group.longest(), group.steps)
                                                   : costs_.rows_bytes(group.steps);
  }

  static Group first_of(std::span<const Sequence> sequences, size_t most, int64_t shortest, Arrangement arrangement) {
    size_t count = 0;
    int64_t steps = 0;
    for (; count < lesser(most, sequences.size()) && sequences[count].steps >= shortest; ++count)
      steps += sequences[count].steps;
    return {sequences.first(count), arrangement, steps, -1};
  }

  int tags_;
  Costs costs_;
  bool exceeds_cache_;
  Group* groups_;
  size_t count_ = 0;
  size_t cut_count_ = 0;
  std::span<const Sequence> empty_;
  int64_t worker_bytes_ = 0;
  std::byte* workers_ = nullptr;
  int64_t overflow_bytes_ = 0;
  std::byte* overflow_ = nullptr;
};

/// How much a Scratch takes from its arena, given the other arguments of its constructor.
template <class Scratch, class... Sizes>
int64_t bytes_for(Sizes... sizes) {
  Arena arena;
  const Scratch scratch(sizes..., arena);
  return static_cast<int64_t>(arena.used());
}

/// A block of memory for each worker.
class WorkerScratch {
 public:
  WorkerScratch(const Call& call, int64_t bytes, Arena& arena)
      : bytes_(round_up(bytes, OPDOCK_WORKSPACE_ALIGNMENT)), all_(arena.take<std::byte>(call.thread_count(), bytes_)) {}

  Arena of(int worker) const { return Arena(all_ + worker * bytes_); }

 private:
  int64_t bytes_;
  std::byte* all_;
};

/// The most steps that a piece of this batch can have, or 0 if no sequence of it can be cut.
template <class T>
int64_t longest_piece(const Layout& layout, const CutPlan& plan) {
  const bool may_cut = layout.tags <= kMostTagsInLanes && Cut<T>(layout.width, plan[0]).pieces > 0;
  // Own steps take at most a lane's share of the sequence, and so do a piece's two overlaps.
  return may_cut ? lesser(plan[1].most_own + 2 * plan[1].overlap, 2 * (layout.width / kLanes<T>)+kBlockSteps) : 0;
}

OPDOCK_KERNELS_END

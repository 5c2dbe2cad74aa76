// Cuts the ordered sequences into groups that are computed together, and finds each its scratch memory.
// Nothing here depends on the thread count, so neither do the results.
#pragma once

#include <utility>

#include "cpu/sequences.h"

OPDOCK_KERNELS_BEGIN

/// What a vector's lanes hold.
enum class Arrangement {
  sequence_per_lane,  ///< No lane is wasted on padding the tags, and nothing is summed across lanes.
  tag_per_lane,       ///< For many tags, or few sequences.
};

inline constexpr int kMostGroupSize = 16;

struct Group {
  std::span<const Sequence> sequences;
  Arrangement arrangement;
  int64_t steps;            ///< Of all its sequences.
  int64_t overflow_offset;  ///< Negative if a worker's own scratch is enough.

  int64_t longest() const { return sequences[0].steps; }
};

/// A Method says what its two arrangements cost:
///   rows_group_size()                      how many sequences to take with tags in lanes
///   prefers_lanes(longest, steps)          whether a sequence per lane is faster
///   lanes_bytes(longest, steps), rows_bytes(steps)   the scratch that a group needs, a multiple of 64
template <class T, class Method>
class Groups {
 public:
  Groups(const Call& call, const Layout& layout, Method method, Arena& arena)
      : method_(method),
        exceeds_cache_(layout.rows * layout.tags * int64_t{sizeof(T)} > kSurelyCached),
        groups_(arena.take<Group>(layout.sequences)) {
    const int64_t most_steps = lesser(layout.rows, layout.width * kMostGroupSize);
    const int64_t in_lanes =
        method.prefers_lanes(layout.width, layout.width * lesser<int64_t>(layout.sequences, kLanes<T>))
            ? method.lanes_bytes(layout.width, most_steps)
            : 0;
    const int64_t largest = greater(in_lanes, method.rows_bytes(most_steps));
    worker_bytes_ = lesser(largest, kMostWorkerBytes);
    workers_ = arena.take<std::byte>(call.thread_count(), worker_bytes_);
    // Larger groups have a place each. Together they hold each row at most once, so threads do not multiply this.
    if (largest == worker_bytes_) return;
    const int64_t all_rows = allowance(layout.rows);
    overflow_ =
        arena.take<std::byte>(all_rows + lesser(layout.sequences, all_rows / worker_bytes_ * 2 + 1) * allowance(1));
  }

  void form(std::span<const Sequence> sequences) {
    int64_t overflow_used = 0;
    while (!sequences.empty() && sequences[0].steps > 0) {
      Group group = first_of(sequences, kLanes<T>, 1, Arrangement::sequence_per_lane);
      if (!method_.prefers_lanes(group.longest(), group.steps) ||
          bytes_of(group) > greater(worker_bytes_, overflow_ ? allowance(group.steps) : 0)) {
        // Much shorter sequences are left, since they may yet fill the lanes among themselves.
        group = first_of(sequences, method_.rows_group_size(), ceil_div(group.longest(), 2), Arrangement::tag_per_lane);
      }
      if (bytes_of(group) > worker_bytes_)
        group.overflow_offset = std::exchange(overflow_used, overflow_used + bytes_of(group));
      groups_[count_++] = group;
      sequences = sequences.subspan(group.sequences.size());
    }
    empty_ = sequences;
  }

  std::span<const Group> all() const { return {groups_, count_}; }
  /// The sequences that have no live step.
  std::span<const Sequence> empty_sequences() const { return empty_; }
  /// Calls run(group, next) for one task's groups. Taking every so-manyth gives each task its share of the long ones.
  /// `next` has the task's next sequences, if they are worth fetching ahead.
  template <class Run>
  void for_each_of_task(int64_t task, int64_t tasks, const Run& run) const {
    for (size_t at = task; at < count_; at += tasks) {
      const bool fetch = exceeds_cache_ && at + tasks < count_;
      run(groups_[at], fetch ? groups_[at + tasks].sequences : std::span<const Sequence>());
    }
  }

  Arena scratch_for(const Group& group, int worker) const {
    return Arena(group.overflow_offset < 0 ? workers_ + worker * worker_bytes_ : overflow_ + group.overflow_offset);
  }

 private:
  static constexpr int64_t kSurelyCached = int64_t{2} << 20;
  static constexpr int64_t kMostWorkerBytes = int64_t{8} << 20;  // Past the caches, there is no gain from reusing it.

  // The most that a large group may take: enough for lanes that are three quarters full.
  int64_t allowance(int64_t steps) const {
    const bool lanes_possible = method_.prefers_lanes(1, kLanes<T>);
    return greater(method_.rows_bytes(steps),
                   lanes_possible ? method_.lanes_bytes(ceil_div(steps * 4, 3 * kLanes<T>), steps) : 0);
  }

  int64_t bytes_of(const Group& group) const {
    return group.arrangement == Arrangement::tag_per_lane ? method_.rows_bytes(group.steps)
                                                          : method_.lanes_bytes(group.longest(), group.steps);
  }

  static Group first_of(std::span<const Sequence> sequences, size_t most, int64_t shortest, Arrangement arrangement) {
    size_t count = 0;
    int64_t steps = 0;
    for (; count < lesser(most, sequences.size()) && sequences[count].steps >= shortest; ++count)
      steps += sequences[count].steps;
    return {sequences.first(count), arrangement, steps, -1};
  }

  Method method_;
  bool exceeds_cache_;
  Group* groups_;
  size_t count_ = 0;
  std::span<const Sequence> empty_;
  int64_t worker_bytes_ = 0;
  std::byte* workers_ = nullptr;
  std::byte* overflow_ = nullptr;
};

OPDOCK_KERNELS_END

// Each task has its own part of Transition's gradient, and the parts are added in order.
#pragma once

#include <algorithm>
#include <numeric>

#include "cpu/groups.h"

OPDOCK_KERNELS_BEGIN

/// Of the axes of the moves' sums.
enum class MoveOrder { from_to, to_from };

/// A part is laid out as Transition is, with padded rows.
class TaskSums {
 public:
  TaskSums(const Layout& layout, int stride, bool wanted, Arena& arena)
      : tags_(layout.tags),
        stride_(stride),
        size_(wanted ? round_up(int64_t{tags_ + kFirstMoveRow} * stride, kDoublesInLine) : 0),
        sums_(arena.take<double>(task_count(layout.rows, layout.sequences), size_)) {}

  int64_t task_count(int64_t steps, int64_t groups) const {
    constexpr int64_t kMostSums = int64_t{16} << 20;  // 128 MiB
    return worthwhile_tasks(tags_, steps, lesser(groups, kMostSums / greater<int64_t>(size_, 1)));
  }

  /// Null if the sums are not wanted.
  double* of(int64_t task) const { return size_ > 0 ? sums_ + task * size_ : nullptr; }
  void clear(int64_t task) const { std::fill_n(sums_ + task * size_, size_, 0.0); }

  template <class T>
  void write(const Call& call, int64_t tasks, Floats<T> gradient, MoveOrder order) const {
    constexpr int64_t kSumsInTask = 1 << 16;
    const int64_t rows = tags_ + kFirstMoveRow;
    const int64_t band = ceil_div(kSumsInTask, tasks * stride_);
    call.parallel_for(ceil_div(rows, band), [&](int64_t index, int /*worker*/) {
      const Floats<T> output = gradient;
      const int64_t tags = tags_;
      for (int64_t row = index * band; row < lesser(rows, (index + 1) * band); ++row) {
        double* const total = sums_ + row * stride_;
        for (int64_t task = 1; task < tasks; ++task) {
          for (int at = 0; at < tags; at += kLanes<double>)
            add_lanes_to<double>(load(total + task * size_ + at), total + at);
        }
        if (order == MoveOrder::from_to || row < kFirstMoveRow) {
          for (int tag = 0; tag < tags; ++tag) output.set(row * tags + tag, static_cast<T>(total[tag]));
        } else {
          for (int from = 0; from < tags; ++from)
            output.set((kFirstMoveRow + from) * tags + row - kFirstMoveRow, static_cast<T>(total[from]));
        }
      }
    });
  }

 private:
  static constexpr int64_t kDoublesInLine = 8;  // Threads' arrays are kept from sharing a cache line.

  int tags_;
  int stride_;
  int64_t size_;
  double* sums_;
};

/// The start scores have the gradient of a sequence's first row of emissions, and the end scores that of its last.
template <class T>
HWY_INLINE void add_end_rows(const T* rows, int64_t steps, int tags, int64_t stride, double* sums) {
  for (const TransitionRow to : {kStartRow, kEndRow}) {
    for (int at = 0; at < tags; at += kLanes<T>) {
      const int64_t first = (to == kStartRow ? 0 : steps - 1) * tags + at;
      add_lanes_to<T>(load_up_to(rows + first, steps * tags - first, T{0}), sums + to * stride + at);
    }
  }
}

/// A number for each sequence, or their reduction, whose factor is `factor`.
template <class T>
void write_totals(const double* totals, int64_t sequences, Reduction reduction, double factor, T* output) {
  if (reduction == Reduction::none) {
    std::transform(totals, totals + sequences, output, [](double total) { return static_cast<T>(total); });
  } else {
    *output = static_cast<T>(std::accumulate(totals, totals + sequences, 0.0) * factor);
  }
}

OPDOCK_KERNELS_END

// Takes some rows through their passes on a CPU. A group is one row across the lanes, or one row in each lane.
#pragma once

#include <opdock/sdk/cpu/row_sweep.h>

#include <algorithm>
#include <optional>

OPDOCK_SDK_BEGIN
namespace detail {

template <class Formula, class T, int kOrder, bool kAcrossLanes, bool kQuick>
class RowGroups {
  using Counts = RowCounts<Formula>;
  using Arrays = RowArrays<Formula, T>;
  using Sweep = RowSweep<Formula, T, kOrder, kAcrossLanes, kQuick>;
  using Passes = RowPasses<Formula, T, kOrder, Sweep>;
  using Found = typename Passes::Found;

 public:
  /// Returns the sum of the rows' losses, or nothing if they need more care.
  [[gnu::flatten, gnu::noinline]] static std::optional<double> run(const Arrays& given, const RowNumbers<T>* numbers,
                                                                   int64_t rows, bool wants_gradients, T* kept_losses) {
    Arrays arrays = given;
    const int64_t groups = ceil_div(rows, kInGroup);
    const int64_t together = std::clamp<int64_t>(kElementsTogether / (arrays.elements * kInGroup), 1, kMostTogether);
    Vec<T> sum = splat(T{0});
    Found found[kMostTogether];
    for (int64_t first = 0; first < groups; first += together) {
      const int64_t end = lesser(first + together, groups);
      if (!run_steps<0>(arrays, numbers, first, end, wants_gradients, found)) return std::nullopt;
      for (int64_t group = first; Counts::kIsLoss && group < end; ++group) {
        const int64_t count = lesser<int64_t>(kInGroup, rows - group * kInGroup);
        const Vec<T> loss = is_skipped(numbers[group])
                                ? splat(T{0})
                                : Sweep(arrays, 0, numbers[group]).if_live(found[group - first].loss).raw;
        if (kept_losses) store_up_to(loss, count, kept_losses + group * kInGroup);
        sum += hn::IfThenElseZero(hn::FirstN(kTag<T>, count), loss);
      }
    }
    return sum_of(sum);
  }

 private:
  static constexpr int kInGroup = kAcrossLanes ? 1 : kLanes<T>;
  // Each pass over a short row waits for the one before. So several groups take each step together, and overlap.
  static constexpr int64_t kMostTogether = 8;
  static constexpr int64_t kElementsTogether = 2048;  // they stay in L1

  HWY_INLINE static bool is_skipped(const RowNumbers<T>& numbers) {
    return kAcrossLanes && Counts::kHasLabel && numbers.labels[0] == kIgnoredLabel;
  }

  /// Returns false if they need more care.
  template <int kStep>
  HWY_INLINE static bool run_steps(const Arrays& arrays, const RowNumbers<T>* numbers, int64_t first, int64_t end,
                                   bool wants_gradients, Found* all_found) {
    constexpr bool kIsLast = kStep == Passes::kSteps - 1;
    if (!Passes::is_needed(kStep, wants_gradients)) return true;
    const Fetch fetch = arrays.fetches[kStep].moved_by(arrays.coming);
    for (int64_t group = first; group < end; ++group) {
      const int64_t start = group * kInGroup * arrays.elements;
      if (is_skipped(numbers[group])) {
        unrolled<kIsLast ? Arrays::kWrites : 0>([&](int index) OPDOCK_INLINE_LAMBDA {
          if (arrays.to[index]) std::fill_n(arrays.to[index] + start, arrays.elements, T{0});
        });
        continue;
      }
      const Sweep sweep(arrays, start, numbers[group], fetch.of_group(group));
      Passes(sweep, all_found[group - first]).template run_step<kStep>();
      if (sweep.needs_care()) return false;
    }
    if constexpr (kIsLast) {
      return true;
    } else {
      return run_steps<kStep + 1>(arrays, numbers, first, end, wants_gradients, all_found);
    }
  }
};

}  // namespace detail
OPDOCK_SDK_END

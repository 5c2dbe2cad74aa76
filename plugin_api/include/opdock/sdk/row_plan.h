// What a row's formula reads, and which passes over a row it needs. It is worked out while the formula compiles.
#pragma once

#include <opdock/sdk/formula_row.h>

OPDOCK_SDK_BEGIN
namespace detail {

inline constexpr int kMostRowNames = 8;
inline constexpr int kMostReductions = 16;

/// Inputs, attributes or reductions, each once, in the order in which the planner met them.
struct RowItems {
  uint64_t identities[kMostReductions + 1]{};
  const char* names[kMostReductions + 1]{};
  int count = 0;  ///< It stops at one more than any limit.

  /// Returns the item's position.
  OPDOCK_INLINE constexpr int add(uint64_t identity, const char* name = nullptr) {
    int at = 0;
    while (at < lesser(count, kMostReductions) && identities[at] != identity) ++at;
    identities[at] = identity;
    names[at] = name;
    count = greater(count, at + 1);
    return at;
  }
};

/// Each set of reductions is a bit for each, in the formula's order. A reduction's level is the pass that finds it,
/// which is the one after the last that it depends on.
struct RowPlan {
  RowItems inputs;
  RowItems class_inputs;
  double class_defaults[kMostReductions + 1]{};
  RowItems attributes;
  uint32_t presences = 0;  ///< Those of `attributes` that stand for whether the input of that name is given.
  RowItems labels;
  RowItems label_weights;

  RowItems reductions;
  int levels = 0;
  uint32_t of_level[kMostReductions + 1]{};
  uint32_t peaks = 0;
  uint32_t moving = 0;            ///< The sums that have a slope.
  uint32_t read_by_elements = 0;  ///< Those whose own gradient is a sum over the row.
  int kept_peak = -1;             ///< The first shifted_exp's, whose exponentials later passes may reuse.
  int kept_level = kMostReductions + 1;
  bool is_loss = false;

  OPDOCK_INLINE constexpr uint32_t above_level(int level) const {
    uint32_t all = 0;
    while (++level < levels) all |= of_level[level];
    return all;
  }
};

struct RowPlanner {
  using Number = Trace;
  RowPlan plan;

  OPDOCK_INLINE constexpr Trace input(uint64_t identity, const char* name) {
    plan.inputs.add(identity, name);
    return {0, true, true};
  }
  OPDOCK_INLINE constexpr Trace class_input(uint64_t identity, const char* name, double if_absent) {
    plan.class_defaults[plan.class_inputs.add(identity, name)] = if_absent;
    return {0, true, false};
  }
  OPDOCK_INLINE constexpr Trace attribute(uint64_t identity, const char* name, bool is_presence) {
    plan.presences |= uint32_t{is_presence} << plan.attributes.add(identity, name);
    return {};
  }
  OPDOCK_INLINE static constexpr Trace size() { return {}; }
  OPDOCK_INLINE constexpr Trace label_weight(Literal name) {
    plan.label_weights.add(name.hash, name.text);
    return {};
  }
  OPDOCK_INLINE constexpr Trace if_label(Literal name, Trace term) {
    plan.labels.add(name.hash, name.text);
    return {term.reductions, true, term.moves};
  }

  OPDOCK_INLINE constexpr Trace sum(uint64_t identity, Trace term) {
    const Trace total = reduce(identity, term);
    if (!term.moves) return total;
    plan.moving |= total.reductions;
    plan.read_by_elements |= term.reductions;
    return {total.reductions, false, true};
  }
  OPDOCK_INLINE constexpr Trace peak(uint64_t identity, Trace term) {
    const Trace largest = reduce(identity, term);
    plan.peaks |= largest.reductions;
    return largest;
  }
  OPDOCK_INLINE static constexpr Trace slopes_of(Trace term) { return term; }
  OPDOCK_INLINE constexpr Trace exp_below_peak(uint64_t peak_identity, Trace shifted) {
    if (plan.kept_peak < 0) {
      plan.kept_peak = plan.reductions.add(peak_identity);
      plan.kept_level = level_after(shifted);
    }
    return shifted;
  }

 private:
  OPDOCK_INLINE constexpr int level_after(Trace term) const {
    int level = plan.levels;
    while (level > 0 && (plan.of_level[level - 1] & term.reductions) == 0) --level;
    return level;
  }
  OPDOCK_INLINE constexpr Trace reduce(uint64_t identity, Trace term) {
    const uint32_t bit = uint32_t{1} << plan.reductions.add(identity);
    const int level = lesser(level_after(term), kMostReductions);
    plan.of_level[level] |= bit;
    plan.levels = greater(plan.levels, level + 1);
    return {bit, false, false};
  }
};

template <class Formula>
OPDOCK_KERNEL_INLINE constexpr RowPlan plan_row() {
  RowPlanner planner;
  const Trace result = run_formula<Formula>(planner);
  planner.plan.is_loss = !result.varies;
  if (result.varies) planner.plan.read_by_elements |= result.reductions;
  return planner.plan;
}

template <class Formula>
inline constexpr RowPlan kRowPlan = plan_row<Formula>();

/// The plan's numbers one by one, since device code can read a constant only if it is a scalar.
template <class Formula>
struct RowCounts {
  static constexpr int kInputs = kRowPlan<Formula>.inputs.count;
  static constexpr int kClassInputs = kRowPlan<Formula>.class_inputs.count;
  static constexpr int kAttributes = kRowPlan<Formula>.attributes.count;
  static constexpr int kReductions = kRowPlan<Formula>.reductions.count;
  static constexpr int kLevels = kRowPlan<Formula>.levels;
  static constexpr uint32_t kPeaks = kRowPlan<Formula>.peaks;
  static constexpr uint32_t kMoving = kRowPlan<Formula>.moving;
  static constexpr uint32_t kReadByElements = kRowPlan<Formula>.read_by_elements;
  static constexpr int kKeptPeak = kRowPlan<Formula>.kept_peak;
  static constexpr int kKeptLevel = kRowPlan<Formula>.kept_level;
  static constexpr bool kIsLoss = kRowPlan<Formula>.is_loss;
  static constexpr bool kHasLabel = kRowPlan<Formula>.labels.count > 0;

  static_assert(kInputs > 0, "a row's formula must call row.input()");
  static_assert(greater(kInputs, greater(kClassInputs, kAttributes)) <= kMostRowNames,
                "a row's formula may ask for 8 inputs, 8 class inputs and 8 attributes");
  static_assert(kReductions <= kMostReductions, "a row's formula may have 16 reductions, and max() counts as 3");
  static_assert(kRowPlan<Formula>.labels.count <= 1, "every row.at_label() must name the same input");
  static_assert(kRowPlan<Formula>.label_weights.count <= 1, "every row.label_weight() must name the same input");
  static_assert(kHasLabel || kRowPlan<Formula>.label_weights.count == 0, "row.label_weight() needs a row.at_label()");
};

template <class Formula, int kLevel>
inline constexpr uint32_t kOfLevel = kRowPlan<Formula>.of_level[kLevel];
template <class Formula, int kLevel>
inline constexpr uint32_t kAboveLevel = kRowPlan<Formula>.above_level(kLevel);

template <class Formula, RowItems RowPlan::*kItems, int kAt>
inline constexpr uint64_t kIdentityAt = (kRowPlan<Formula>.*kItems).identities[kAt];

/// The position of an item that the plan has among its first kCount.
template <class Formula, RowItems RowPlan::*kItems, int kCount>
OPDOCK_KERNEL_INLINE int position_of(uint64_t identity) {
  if constexpr (kCount <= 1) {
    return 0;
  } else {
    return identity == kIdentityAt<Formula, kItems, kCount - 1> ? kCount - 1
                                                                : position_of<Formula, kItems, kCount - 1>(identity);
  }
}

}  // namespace detail
OPDOCK_SDK_END

// The passes over one row, as every device does them. Each runs the whole formula at each element, and the compiler
// drops what that pass does not need.
//
// Going forward, each pass finds one level of reductions. Going back, the gradient of the result with respect to a
// reduction is its adjoint. With the terms of all later sums weighted by their adjoints, and the result by the upstream
// gradient, an element's slope along a reduction is its share of that adjoint, and its slope along an input is that
// input's gradient. For a second derivative, all of this is done on numbers that move along the given direction.
#pragma once

#include <opdock/sdk/row_plan.h>

OPDOCK_SDK_BEGIN
namespace detail {

/// Calls visit(index) for each index below kCount, without a loop.
template <int kCount, class Visit>
OPDOCK_KERNEL_INLINE void unrolled(const Visit& visit) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(visit);
    visit(kCount - 1);
  }
}

/// What a pass gathers: each reduction's value, and then, for a second derivative, each one's rate.
template <class T, int kCount>
struct RowTotals {
  Real<T> of[kCount > 0 ? kCount : 1];

  // GCC would compile an implicit one for the baseline's instruction set.
  OPDOCK_KERNEL_INLINE RowTotals() {}
};

/// What a pass does with the exponentials of the first shifted_exp.
enum class Kept { unused, written, read };

/// Sweep is a device's way through one row, or through several at once. It has the row's own numbers, and
/// fold<kSums, kPeaks>(totals, visit) and for_each(visit), which pass elements to visit.
template <class Formula, class T, int kOrder, class Sweep>
class RowPasses : RowCounts<Formula> {
  using Counts = RowCounts<Formula>;
  using Counts::kInputs;
  using Counts::kIsLoss;
  using Counts::kLevels;
  using Counts::kMoving;
  using Counts::kReductions;

 public:
  OPDOCK_KERNEL_INLINE explicit RowPasses(const Sweep& sweep) : sweep_(sweep) {}

  /// Writes the row's outputs. It returns a loss, or for a second derivative that loss's rate.
  OPDOCK_KERNEL_INLINE Real<T> run(bool wants_gradients) {
    find_totals<0>();
    Real<T> loss;
    if constexpr (kIsLoss) loss = find_loss();
    if constexpr (kOrder == 0 && !kIsLoss) write_results();
    if constexpr (kOrder > 0) {
      if (!wants_gradients && kIsLoss) return loss;
      find_adjoints<kLevels - 1, 0>();
      write_gradients();
    }
    return loss;
  }

 private:
  using R = std::conditional_t<(kOrder > 1), Moving<T>, Real<T>>;
  using Totals = RowTotals<T, (kOrder > 1 ? 2 : 1) * kReductions>;
  using ByReductions = DualOf<R, greater(kReductions, 1)>;
  using ByInputs = DualOf<R, kInputs>;
  static constexpr bool kKeeps = Sweep::kKeeps && Counts::kKeptLevel < kLevels && (kOrder > 0 || !kIsLoss);
  static constexpr Kept kOnceKept = kKeeps ? Kept::read : Kept::unused;

  OPDOCK_KERNEL_INLINE static constexpr bool holds(uint32_t set, int reduction) { return (set >> reduction & 1) != 0; }
  OPDOCK_KERNEL_INLINE static constexpr uint32_t with_rates(uint32_t sums) {
    return kOrder > 1 ? sums | (sums & kMoving) << kReductions : sums;
  }
  OPDOCK_KERNEL_INLINE static R get(const Totals& totals, int reduction) {
    if constexpr (kOrder > 1) {
      if (holds(kMoving, reduction)) return moving(totals.of[reduction], totals.of[kReductions + reduction]);
    }
    return constant<R>(totals.of[reduction]);
  }
  OPDOCK_KERNEL_INLINE static void set(Totals& totals, int reduction, const R& value) {
    totals.of[reduction] = bare(value);
    if constexpr (kOrder > 1) totals.of[kReductions + reduction] = rate_of(value);
  }
  /// The value, or for a second derivative its rate.
  OPDOCK_KERNEL_INLINE static Real<T> output_of(const R& value) {
    if constexpr (kOrder > 1) {
      return rate_of(value);
    } else {
      return value;
    }
  }

  /// One run of the formula, at one element. Its variables are the inputs, or else the reductions in kVariables.
  /// The terms of the sums in kWeighted are added up, each times its adjoint.
  template <class N, class Element, Kept kKept, bool kByInputs = false, uint32_t kVariables = 0, uint32_t kWeighted = 0>
  struct Row {
    using Number = N;
    const RowPasses& passes;
    const Element& element;
    Totals terms;
    N weighted_terms;
    uint32_t unweighted = kWeighted;  ///< A formula may ask for one sum twice.

    OPDOCK_KERNEL_INLINE Row(const RowPasses& of, const Element& at) : passes(of), element(at) {}

    OPDOCK_KERNEL_INLINE static N lifted(const R& value, int variable) {
      if constexpr (std::is_same_v<N, R>) {
        return value;
      } else {
        return N::variable(value, variable);
      }
    }

    OPDOCK_KERNEL_INLINE static int reduction_at(uint64_t identity) {
      return position_of<Formula, &RowPlan::reductions, kReductions>(identity);
    }

    OPDOCK_KERNEL_INLINE N input(uint64_t identity, const char* /*name*/) const {
      const int index = position_of<Formula, &RowPlan::inputs, kInputs>(identity);
      if constexpr (kOrder > 1) {
        return lifted(moving(element.input(index), element.direction(index)), kByInputs ? index : -1);
      } else {
        return lifted(element.input(index), kByInputs ? index : -1);
      }
    }
    OPDOCK_KERNEL_INLINE N class_input(uint64_t identity, const char* /*name*/, double if_absent) const {
      const int index = position_of<Formula, &RowPlan::class_inputs, Counts::kClassInputs>(identity);
      return constant<N>(element.class_input(index, if_absent));
    }
    OPDOCK_KERNEL_INLINE N attribute(uint64_t identity, const char* /*name*/, bool /*is_presence*/) const {
      const int index = position_of<Formula, &RowPlan::attributes, Counts::kAttributes>(identity);
      return constant<N>(passes.sweep_.attribute(index));
    }
    OPDOCK_KERNEL_INLINE N size() const { return constant<N>(passes.sweep_.size()); }
    OPDOCK_KERNEL_INLINE N label_weight(Literal /*name*/) const { return constant<N>(passes.sweep_.label_weight()); }
    OPDOCK_KERNEL_INLINE auto is_label(Literal /*name*/) const { return element.is_label(); }

    OPDOCK_KERNEL_INLINE N sum(uint64_t identity, const N& term) {
      const int index = reduction_at(identity);
      if constexpr (std::is_same_v<N, R>) {
        set(terms, index, term);
      } else if (holds(unweighted, index)) {
        weighted_terms = weighted_terms + term.chained(0, get(passes.adjoints_, index));
        unweighted ^= uint32_t{1} << index;
      }
      return lifted(get(passes.totals_, index), holds(kVariables, index) ? index : -1);
    }
    OPDOCK_KERNEL_INLINE N peak(uint64_t identity, const N& term) {
      terms.of[reduction_at(identity)] = bare(term);
      return constant<N>(passes.totals_.of[reduction_at(identity)]);
    }
    OPDOCK_KERNEL_INLINE static N slopes_of(const N& term) { return with_bare(term, Real<T>(0)); }
    OPDOCK_KERNEL_INLINE N exp_below_peak(uint64_t peak_identity, const N& shifted) const {
      const bool is_kept = reduction_at(peak_identity) == Counts::kKeptPeak;
      Real<T> exponential = Real<T>::of(lanes::exponential_of_negative(bare(shifted).raw));
      if constexpr (kKept == Kept::read) {
        if (is_kept) exponential = element.kept();
      } else if constexpr (kKept == Kept::written) {
        if (is_kept) element.keep(exponential);
      }
      return known_exp(shifted, exponential);
    }

    /// Runs the formula. Afterwards, weighted_terms also has the result, if that is an element's own.
    OPDOCK_KERNEL_INLINE N weigh() {
      const N result = run_formula<Formula>(*this);
      if constexpr (!kIsLoss) weighted_terms = weighted_terms + result.chained(0, constant<R>(element.upstream()));
      return result;
    }
  };

  /// For a loss, which reads no element once its reductions are known.
  struct NoElement {
    OPDOCK_KERNEL_INLINE Real<T> input(int /*index*/) const { return 0; }
    OPDOCK_KERNEL_INLINE Real<T> direction(int /*index*/) const { return 0; }
    OPDOCK_KERNEL_INLINE Real<T> class_input(int /*index*/, double /*if_absent*/) const { return 0; }
    OPDOCK_KERNEL_INLINE auto is_label() const { return Real<T>(0) > 0; }
  };

  template <int kLevel>
  OPDOCK_KERNEL_INLINE void find_totals() {
    if constexpr (kLevel < kLevels) {
      constexpr uint32_t kFound = kOfLevel<Formula, kLevel>;
      constexpr uint32_t kSums = with_rates(kFound & ~Counts::kPeaks);
      Totals found;
      sweep_.template fold<kSums, kFound & Counts::kPeaks>(found, [this](const auto& element) {
        constexpr Kept kKept = !kKeeps || kLevel < Counts::kKeptLevel ? Kept::unused
                               : kLevel == Counts::kKeptLevel         ? Kept::written
                                                                      : Kept::read;
        // The first pass waits for memory. The next has the time to fetch the row after this one.
        if (kLevel == lesser(1, kLevels - 1)) element.fetch_next_row();
        Row<R, std::decay_t<decltype(element)>, kKept> row(*this, element);
        run_formula<Formula>(row);
        return row.terms;
      });
      unrolled<2 * kReductions>([&](int part) {
        if (holds(kFound | kSums, part)) totals_.of[part] = found.of[part];
      });
      find_totals<kLevel + 1>();
    }
  }

  OPDOCK_KERNEL_INLINE Real<T> find_loss() {
    const NoElement none;
    if constexpr (kOrder == 0) {
      Row<R, NoElement, Kept::unused> row(*this, none);
      return run_formula<Formula>(row);
    } else {
      Row<ByReductions, NoElement, Kept::unused, false, kMoving> row(*this, none);
      const ByReductions loss = run_formula<Formula>(row);
      const ByReductions weighted_loss = loss.chained(0, constant<R>(sweep_.upstream()));
      unrolled<kReductions>([&](int index) { set(adjoints_, index, weighted_loss.slopes[index].amount); });
      return output_of(loss.value);
    }
  }

  OPDOCK_KERNEL_INLINE void write_results() const {
    sweep_.for_each([this](const auto& element) {
      Row<R, std::decay_t<decltype(element)>, kOnceKept> row(*this, element);
      element.write(kInputs, run_formula<Formula>(row));
    });
  }

  /// kLater holds the sums of the levels above this one.
  template <int kLevel, uint32_t kLater>
  OPDOCK_KERNEL_INLINE void find_adjoints() {
    if constexpr (kLevel >= 0) {
      constexpr uint32_t kHere = kOfLevel<Formula, kLevel> & kMoving;
      constexpr uint32_t kFound = kHere & Counts::kReadByElements;
      if constexpr (kFound != 0) {
        Totals found;
        sweep_.template fold<with_rates(kFound), 0>(found, [this](const auto& element) {
          Row<ByReductions, std::decay_t<decltype(element)>, kOnceKept, false, kFound, kLater> row(*this, element);
          row.weigh();
          Totals shares;
          unrolled<kReductions>([&](int index) { set(shares, index, row.weighted_terms.slopes[index].amount); });
          return shares;
        });
        unrolled<2 * kReductions>([&](int part) {
          if (holds(with_rates(kFound), part)) adjoints_.of[part] = adjoints_.of[part] + found.of[part];
        });
      }
      find_adjoints<kLevel - 1, kLater | kHere>();
    }
  }

  OPDOCK_KERNEL_INLINE void write_gradients() const {
    sweep_.for_each([this](const auto& element) {
      Row<ByInputs, std::decay_t<decltype(element)>, kOnceKept, true, 0, kMoving> row(*this, element);
      const ByInputs result = row.weigh();
      unrolled<kInputs>([&](int index) { element.write(index, output_of(row.weighted_terms.slopes[index].amount)); });
      if (kOrder > 1 && !kIsLoss) element.write(kInputs, output_of(result.value));
    });
  }

  const Sweep& sweep_;
  Totals totals_;
  Totals adjoints_;
};

}  // namespace detail
OPDOCK_SDK_END

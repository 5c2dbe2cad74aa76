// The passes over one row, as every device does them. Each runs the whole formula at each element, and the compiler
// drops what that pass does not need.
//
// Going forward, each pass finds one level of reductions. Going back, the gradient of the result with respect to a
// reduction is its adjoint. With the terms of all later sums weighted by their adjoints, and the result by the upstream
// gradient, an element's slope along a reduction is its share of that adjoint, and its slope along an input is that
// input's gradient. For a second derivative, all of this is done on numbers that move along the given direction.
#pragma once

#include <opdock/sdk/reals.h>
#include <opdock/sdk/row_plan.h>

OPDOCK_SDK_BEGIN
namespace detail {

/// What a pass does with the exponentials of the first shifted_exp.
enum class Kept { unused, written, read };

/// The forward passes, a loss's own arithmetic, the backward passes, and the writing. Some may be empty.
template <class Formula>
inline constexpr int kRowSteps = 2 * RowCounts<Formula>::kLevels + 2;

/// Whether a step visits the elements, in a call that does or does not find gradients.
template <class Formula>
constexpr bool visits_elements(int step, bool finds_gradients) {
  constexpr RowPlan kPlan = kRowPlan<Formula>;
  if (step <= kPlan.levels) return step < kPlan.levels;
  if (step == kRowSteps<Formula> - 1) return finds_gradients || !kPlan.is_loss;
  return finds_gradients && (kPlan.of_level[2 * kPlan.levels - step] & kPlan.moving & kPlan.read_by_elements) != 0;
}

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
  using R = std::conditional_t<(kOrder > 1), Moving<T>, Real<T>>;
  static constexpr int kParts = (kOrder > 1 ? 2 : 1) * kReductions;
  /// What a pass gathers: each reduction's value, and then, for a second derivative, each one's rate.
  using Totals = Reals<T, kParts>;

 public:
  static constexpr int kSteps = kRowSteps<Formula>;

  /// What one step leaves for the next.
  struct Found {
    Totals totals;
    Totals adjoints;
    Real<T> loss;  ///< For a second derivative, the loss's rate.

    OPDOCK_KERNEL_INLINE Found() {}  // GCC would compile an implicit one for the baseline's instruction set.
  };

  OPDOCK_KERNEL_INLINE RowPasses(const Sweep& sweep, Found& found) : sweep_(sweep), kept_(found) {}

  OPDOCK_KERNEL_INLINE static constexpr bool is_needed(int step, bool wants_gradients) {
    return step <= kLevels || !kIsLoss || (kOrder > 0 && wants_gradients);
  }

  template <int kStep>
  OPDOCK_KERNEL_INLINE void run_step() {
    unrolled<kParts>([&](int part) OPDOCK_INLINE_LAMBDA {
      found_.totals.of[part] = kept_.totals.of[part];
      if (kStep > kLevels) found_.adjoints.of[part] = kept_.adjoints.of[part];
    });
    if constexpr (kStep < kLevels) {
      find_totals<kStep>();
    } else if constexpr (kStep == kLevels) {
      if constexpr (kIsLoss) kept_.loss = find_loss();
      unrolled<(kOrder > 0 ? kParts : 0)>(
          [&](int part) OPDOCK_INLINE_LAMBDA { kept_.adjoints.of[part] = found_.adjoints.of[part]; });
    } else if constexpr (kStep < kSteps - 1) {
      if constexpr (kOrder > 0) find_adjoints<2 * kLevels - kStep>();
    } else if constexpr (kOrder > 0) {
      write_gradients();
    } else if constexpr (!kIsLoss) {
      write_results();
    }
  }

  template <int kFirstStep = 0>
  OPDOCK_KERNEL_INLINE static void run(const Sweep& sweep, Found& found, bool wants_gradients) {
    if constexpr (kFirstStep < kSteps) {
      if (!is_needed(kFirstStep, wants_gradients)) return;
      RowPasses(sweep, found).run_step<kFirstStep>();
      run<kFirstStep + 1>(sweep, found, wants_gradients);
    }
  }

 private:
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
        return N::variable(value, variable, Sweep::kCare);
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
    OPDOCK_KERNEL_INLINE N if_label(Literal /*name*/, const N& term) const {
      if constexpr (Element::kMayBeLabel) {
        return select(element.is_label(), term, 0);
      } else {
        return 0;
      }
    }

    OPDOCK_KERNEL_INLINE N sum(uint64_t identity, const N& term) {
      const int index = reduction_at(identity);
      if constexpr (std::is_same_v<N, R>) {
        set(terms, index, term);
      } else if (holds(unweighted, index)) {
        weighted_terms = weighted_terms + term.chained(0, get(passes.found_.adjoints, index));
        unweighted ^= uint32_t{1} << index;
      }
      return lifted(get(passes.found_.totals, index), holds(kVariables, index) ? index : -1);
    }
    OPDOCK_KERNEL_INLINE N peak(uint64_t identity, const N& term) {
      terms.of[reduction_at(identity)] = bare(term);
      return constant<N>(passes.found_.totals.of[reduction_at(identity)]);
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
    static constexpr bool kMayBeLabel = false;
    OPDOCK_KERNEL_INLINE Real<T> input(int /*index*/) const { return 0; }
    OPDOCK_KERNEL_INLINE Real<T> direction(int /*index*/) const { return 0; }
    OPDOCK_KERNEL_INLINE Real<T> class_input(int /*index*/, double /*if_absent*/) const { return 0; }
  };

  template <int kLevel>
  OPDOCK_KERNEL_INLINE void find_totals() {
    constexpr uint32_t kFound = kOfLevel<Formula, kLevel>;
    constexpr uint32_t kSums = with_rates(kFound & ~Counts::kPeaks);
    Totals found;
    sweep_.template fold<kSums, kFound & Counts::kPeaks>(found, [this](const auto& element) OPDOCK_INLINE_LAMBDA {
      constexpr Kept kKept = !kKeeps || kLevel < Counts::kKeptLevel ? Kept::unused
                             : kLevel == Counts::kKeptLevel         ? Kept::written
                                                                    : Kept::read;
      Row<R, std::decay_t<decltype(element)>, kKept> row(*this, element);
      run_formula<Formula>(row);
      return row.terms;
    });
    unrolled<kParts>([&](int part) OPDOCK_INLINE_LAMBDA {
      if (holds(kFound | kSums, part)) kept_.totals.of[part] = found.of[part];
    });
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
      unrolled<kReductions>(
          [&](int index) OPDOCK_INLINE_LAMBDA { set(found_.adjoints, index, weighted_loss.slopes[index].amount); });
      return output_of(loss.value);
    }
  }

  OPDOCK_KERNEL_INLINE void write_results() const {
    sweep_.for_each([this](const auto& element) OPDOCK_INLINE_LAMBDA {
      Row<R, std::decay_t<decltype(element)>, kOnceKept> row(*this, element);
      element.write(kInputs, run_formula<Formula>(row));
    });
  }

  template <int kLevel>
  OPDOCK_KERNEL_INLINE void find_adjoints() {
    constexpr uint32_t kLater = kAboveLevel<Formula, kLevel> & kMoving;
    constexpr uint32_t kHere = kOfLevel<Formula, kLevel> & kMoving;
    constexpr uint32_t kFound = kHere & Counts::kReadByElements;
    if constexpr (kFound != 0) {
      Totals found;
      sweep_.template fold<with_rates(kFound), 0>(found, [this](const auto& element) OPDOCK_INLINE_LAMBDA {
        Row<ByReductions, std::decay_t<decltype(element)>, kOnceKept, false, kFound, kLater> row(*this, element);
        row.weigh();
        Totals shares;
        unrolled<kReductions>(
            [&](int index) OPDOCK_INLINE_LAMBDA { set(shares, index, row.weighted_terms.slopes[index].amount); });
        return shares;
      });
      unrolled<kParts>([&](int part) OPDOCK_INLINE_LAMBDA {
        if (holds(with_rates(kFound), part)) kept_.adjoints.of[part] = found_.adjoints.of[part] + found.of[part];
      });
    }
  }

  OPDOCK_KERNEL_INLINE void write_gradients() const {
    sweep_.for_each([this](const auto& element) OPDOCK_INLINE_LAMBDA {
      Row<ByInputs, std::decay_t<decltype(element)>, kOnceKept, true, 0, kMoving> row(*this, element);
      const ByInputs result = row.weigh();
      unrolled<kInputs>([&](int index) OPDOCK_INLINE_LAMBDA {
        element.write(index, output_of(row.weighted_terms.slopes[index].amount));
      });
      if (kOrder > 1 && !kIsLoss) element.write(kInputs, output_of(result.value));
    });
  }

  const Sweep& sweep_;
  Found& kept_;
  Found found_;  // A step reads this copy, which its stores cannot alias.
};

}  // namespace detail
OPDOCK_SDK_END

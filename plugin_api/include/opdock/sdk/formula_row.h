// The `row` that a formula is given. row.h says what each function means.
#pragma once

#include <opdock/sdk/identified.h>

OPDOCK_SDK_BEGIN

template <class R>
struct ShiftedExp {
  R peak;
  R exponential;
};

namespace detail {

/// Run is the planner, or one element of one pass. Each of its functions is told the identity of its result.
template <class Run>
class FormulaRow {
 public:
  using Number = Identified<typename Run::Number>;

  OPDOCK_KERNEL_INLINE constexpr explicit FormulaRow(Run& run) : run_(run) {}

  OPDOCK_KERNEL_INLINE constexpr Number number(double constant) const { return constant; }
  OPDOCK_KERNEL_INLINE constexpr Number size() const { return applied("size", run_.size()); }
  OPDOCK_KERNEL_INLINE constexpr Number input(Literal name) {
    const uint64_t identity = identity_of("input", name.hash);
    return {run_.input(identity, name.text), identity};
  }
  OPDOCK_KERNEL_INLINE constexpr Number class_input(Literal name, double if_absent = 1) {
    const uint64_t identity = identity_of("class", hashed(name.hash, Number(if_absent).identity));
    return {run_.class_input(identity, name.text, if_absent), identity};
  }
  OPDOCK_KERNEL_INLINE constexpr Number attribute(Literal name) {
    const uint64_t identity = identity_of("attribute", name.hash);
    return {run_.attribute(identity, name.text, /*is_presence=*/false), identity};
  }
  OPDOCK_KERNEL_INLINE constexpr auto has_input(Literal name) {
    const uint64_t identity = identity_of("has", name.hash);
    return Number(run_.attribute(identity, name.text, /*is_presence=*/true), identity) > 0;
  }
  OPDOCK_KERNEL_INLINE constexpr Number label_weight(Literal name) {
    return applied("weight", run_.label_weight(name));
  }

  OPDOCK_KERNEL_INLINE constexpr Number sum(const Number& term) {
    const uint64_t identity = identity_of("sum", term.identity);
    return {run_.sum(identity, term.number), identity};
  }
  OPDOCK_KERNEL_INLINE constexpr Number mean(const Number& term) { return sum(term) / size(); }
  OPDOCK_KERNEL_INLINE constexpr Number at_label(Literal name, const Number& term) {
    return sum(applied("label", run_.if_label(name, term.number), term));
  }

  /// Elements that tie share the slope.
  OPDOCK_KERNEL_INLINE constexpr Number max(const Number& term) {
    const Number largest = peak(term);
    const Number ties = sum(select(term < largest, 0, number(1)));
    const Number slopes = applied("slopes", run_.slopes_of(term.number), term);
    return largest + sum(select(term < largest, 0, select(term == term, slopes, term))) / ties;
  }
  OPDOCK_KERNEL_INLINE constexpr ShiftedExp<Number> shifted_exp(const Number& term) {
    const Number largest = peak(term);
    return {largest, applied("shifted", run_.exp_below_peak(largest.identity, term.number - largest.number), term)};
  }

 private:
  OPDOCK_KERNEL_INLINE static constexpr uint64_t identity_of(Literal function, uint64_t argument) {
    return hashed(function.hash, argument);
  }
  /// A maximum without a slope.
  OPDOCK_KERNEL_INLINE constexpr Number peak(const Number& term) {
    const uint64_t identity = identity_of("peak", term.identity);
    return {run_.peak(identity, term.number), identity};
  }

  Run& run_;
};

template <class Formula, class Run>
OPDOCK_KERNEL_INLINE constexpr typename Run::Number run_formula(Run& run) {
  FormulaRow<Run> row(run);
  return Formula::value(row).number;
}

}  // namespace detail
OPDOCK_SDK_END

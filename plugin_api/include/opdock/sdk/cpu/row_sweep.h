// A CPU's way through rows, for row_passes.h: one long row across the lanes, or one row in each lane.
#pragma once

#include <opdock/sdk/cpu/vector.h>
#include <opdock/sdk/row_passes.h>

OPDOCK_SDK_BEGIN
namespace detail {

/// Where a row's arrays lie, in the type that they are computed in.
template <class Formula, class T>
struct RowArrays {
  static constexpr int kInputs = RowCounts<Formula>::kInputs;
  static constexpr int kUpstream = 2 * kInputs;
  static constexpr int kReads = kUpstream + 1;
  static constexpr int kWrites = kInputs + 1;

  const T* from[kReads];  ///< The inputs, their directions, and the upstream gradient.
  T* to[kWrites];         ///< The inputs' gradients, and the result.
  const T* class_inputs[RowCounts<Formula>::kClassInputs + 1];
  const T* attributes;
  int64_t elements;
  int64_t stride;    ///< With a row in each lane, from one element to the next.
  int64_t next_row;  ///< How far on the next row is, if it is worth fetching.
};

/// The numbers that each row has one of, for each lane.
template <class T>
struct RowNumbers {
  HWY_ALIGN hwy::MakeSigned<T> labels[kLanes<T>];
  HWY_ALIGN T label_weights[kLanes<T>];
  HWY_ALIGN T upstreams[kLanes<T>];
};

inline constexpr int kIgnoredLabel = -1;

template <class Formula, class T, int kOrder, bool kAcrossLanes, bool kHasClassInputs>
class RowSweep {
  using R = Real<T>;
  using Index = hwy::MakeSigned<T>;
  using Arrays = RowArrays<Formula, T>;

 public:
  static constexpr bool kKeeps = true;

  HWY_INLINE RowSweep(const Arrays& arrays, const RowNumbers<T>& numbers)
      : arrays_(arrays),
        labels_(per_row(numbers.labels)),
        label_weight_(R::of(per_row(numbers.label_weights))),
        upstream_(R::of(per_row(numbers.upstreams))) {
    unrolled<RowCounts<Formula>::kAttributes>([&](int index) { attributes_[index] = arrays.attributes[index]; });
  }

  HWY_INLINE R attribute(int index) const { return attributes_[index]; }
  HWY_INLINE R size() const { return static_cast<double>(arrays_.elements); }
  HWY_INLINE R label_weight() const { return label_weight_; }
  HWY_INLINE R upstream() const { return upstream_; }
  /// Zeros in the lanes of rows that are ignored.
  HWY_INLINE R if_live(R value) const {
    if (kAcrossLanes || !RowCounts<Formula>::kHasLabel) return value;
    return select(hn::RebindMask(kTag<T>, labels_ == splat(Index{kIgnoredLabel})), 0, value);
  }

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    const int64_t whole = whole_elements();
    visit_whole(0, whole, visit);
    if constexpr (kAcrossLanes) {
      if (whole < arrays_.elements) visit(Element<false>{*this, whole, places_from(whole)});
    }
  }

  template <uint32_t kSums, uint32_t kPeaks, int kCount, class Visit>
  HWY_INLINE void fold(RowTotals<T, kCount>& totals, const Visit& visit) const {
    using Totals = RowTotals<T, kCount>;
    const auto is_peak = [](int part) { return (kPeaks >> part & 1) != 0; };
    const auto nothing = [&](int part) { return R(is_peak(part) ? -kInfinity<double> : 0); };
    const auto add = [&](Totals& to, const Totals& terms) {
      unrolled<kCount>([&](int part) {
        if (is_peak(part)) to.of[part].raw = hn::Max(to.of[part].raw, terms.of[part].raw);
        if ((kSums >> part & 1) != 0) to.of[part] = to.of[part] + terms.of[part];
      });
    };

    unrolled<kCount>([&](int part) { totals.of[part] = nothing(part); });
    const int64_t whole = whole_elements();
    for (int64_t first = 0; first < whole; first += kTermsInBlock * kStep) {
      Totals block;
      unrolled<kCount>([&](int part) { block.of[part] = nothing(part); });
      visit_whole(first, lesser(first + kTermsInBlock * kStep, whole),
                  [&](const Element<true>& element) { add(block, visit(element)); });
      add(totals, block);
    }
    if constexpr (kAcrossLanes) {
      if (whole < arrays_.elements) {
        Totals terms = visit(Element<false>{*this, whole, places_from(whole)});
        const auto is_in_row = hn::FirstN(kTag<T>, arrays_.elements - whole);
        unrolled<kCount>([&](int part) { terms.of[part] = select(is_in_row, terms.of[part], nothing(part)); });
        add(totals, terms);
      }
      unrolled<kCount>([&](int part) {
        Vec<T>& total = totals.of[part].raw;
        total = is_peak(part) ? hn::MaxOfLanes(kTag<T>, total) : hn::SumOfLanes(kTag<T>, total);
      });
    }
  }

 private:
  static constexpr int64_t kStep = kAcrossLanes ? kLanes<T> : 1;
  static constexpr int64_t kTermsInBlock = 128;  // sums of sums keep the rounding of a long row small
  // The first output holds the exponentials until it is written itself.
  static constexpr int kKeptIn = kOrder == 0 ? Arrays::kInputs : 0;

  template <bool kWhole>
  struct Element {
    const RowSweep& sweep;
    int64_t at;
    Vec<Index> places;

    HWY_INLINE int64_t offset() const { return kAcrossLanes ? at : at * sweep.arrays_.stride; }
    HWY_INLINE R read(const T* row) const {
      return R::of(kWhole ? load(row + offset()) : load_first(row + at, sweep.arrays_.elements - at, T{1}));
    }
    HWY_INLINE void store_in(T* row, R value) const {
      kWhole ? store(value.raw, row + offset()) : store_first(value.raw, sweep.arrays_.elements - at, row + at);
    }

    HWY_INLINE R input(int index) const { return read(sweep.arrays_.from[index]); }
    HWY_INLINE R direction(int index) const { return read(sweep.arrays_.from[Arrays::kInputs + index]); }
    HWY_INLINE R upstream() const { return read(sweep.arrays_.from[Arrays::kUpstream]); }
    HWY_INLINE R class_input(int index, double if_absent) const {
      if (!kHasClassInputs) return if_absent;
      const T* const row = sweep.arrays_.class_inputs[index];
      return kAcrossLanes ? read(row) : R::of(splat(row[at]));
    }
    HWY_INLINE auto is_label() const { return hn::RebindMask(kTag<T>, places == sweep.labels_); }
    HWY_INLINE R kept() const { return read(sweep.arrays_.to[kKeptIn]); }
    HWY_INLINE void keep(R value) const { store_in(sweep.arrays_.to[kKeptIn], value); }
    HWY_INLINE void write(int index, R value) const {
      if (index == kKeptIn || sweep.arrays_.to[index]) store_in(sweep.arrays_.to[index], sweep.if_live(value));
    }
    HWY_INLINE void fetch_next_row() const {
      if (!kAcrossLanes) return;
      const auto fetch = [&](int index) {
        __builtin_prefetch(sweep.arrays_.from[index] + sweep.arrays_.next_row + at, 0, 2);
      };
      unrolled<Arrays::kInputs>(fetch);
      if (kOrder > 0 && !RowCounts<Formula>::kIsLoss) fetch(Arrays::kUpstream);
    }
  };

  template <class Number>
  HWY_INLINE static Vec<Number> per_row(const Number* numbers) {
    return kAcrossLanes ? splat(*numbers) : load(numbers);
  }
  HWY_INLINE int64_t whole_elements() const { return arrays_.elements / kStep * kStep; }
  HWY_INLINE static Vec<Index> places_from(int64_t first) {
    const Vec<Index> start = splat(static_cast<Index>(first));
    return kAcrossLanes ? start + hn::Iota(kTag<Index>, 0) : start;
  }

  template <class Visit>
  HWY_INLINE void visit_whole(int64_t first, int64_t end, const Visit& visit) const {
    Vec<Index> places = places_from(first);
    for (int64_t at = first; at < end; at += kStep, places += splat(Index{kStep}))
      visit(Element<true>{*this, at, places});
  }

  Arrays arrays_;
  Vec<Index> labels_;
  R label_weight_;
  R upstream_;
  R attributes_[RowCounts<Formula>::kAttributes + 1];
};

}  // namespace detail
OPDOCK_SDK_END

// A CPU's way through rows, for row_passes.h: one long row across the lanes, or one row in each lane.
#pragma once

#include <opdock/sdk/cpu/row_lookahead.h>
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
  const Fetch* fetches;  ///< One for each step of the passes.
  int64_t coming;        ///< How many bytes into the tensors the rows lie that are fetched meanwhile.
};

/// The numbers that each row has one of, for each lane.
template <class T>
struct RowNumbers {
  HWY_ALIGN hwy::MakeSigned<T> labels[kLanes<T>];
  HWY_ALIGN T label_weights[kLanes<T>];
  HWY_ALIGN T upstreams[kLanes<T>];
};

inline constexpr int kIgnoredLabel = -1;

/// The quick variant is for calls without class inputs. It is unrolled, and its slopes are hasty.
template <class Formula, class T, int kOrder, bool kAcrossLanes, bool kQuick>
class RowSweep {
  using R = Real<T>;
  using Index = hwy::MakeSigned<T>;
  using Arrays = RowArrays<Formula, T>;

 public:
  static constexpr bool kKeeps = true;
  static constexpr Care kCare = kQuick ? Care::hasty : Care::careful;

  /// The row or group lies `start` elements into each array.
  HWY_INLINE RowSweep(const Arrays& arrays, int64_t start, const RowNumbers<T>& numbers, Fetch fetch = {})
      : arrays_(arrays),
        start_(start),
        fetch_(fetch),
        labels_(per_row(numbers.labels)),
        label_weight_(R::of(per_row(numbers.label_weights))),
        upstream_(R::of(per_row(numbers.upstreams))) {
    unrolled<RowCounts<Formula>::kAttributes>(
        [&](int index) OPDOCK_INLINE_LAMBDA { attributes_.of[index].raw = splat(arrays.attributes[index]); });
  }

  HWY_INLINE R attribute(int index) const { return attributes_.of[index]; }
  HWY_INLINE R size() const { return R::of(splat(static_cast<T>(arrays_.elements))); }
  HWY_INLINE R label_weight() const { return label_weight_; }
  HWY_INLINE R upstream() const { return upstream_; }
  /// Whether a hasty gradient came out as NaN.
  HWY_INLINE bool needs_care() const { return !hn::AllFalse(kTag<T>, spoilt_); }
  /// Zeros in the lanes of rows that are ignored.
  HWY_INLINE R if_live(R value) const {
    if (kAcrossLanes || !RowCounts<Formula>::kHasLabel) return value;
    return select(hn::RebindMask(kTag<T>, labels_ == splat(Index{kIgnoredLabel})), 0, value);
  }

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for_each_stretch([&](int64_t first, int64_t end) OPDOCK_INLINE_LAMBDA { visit_whole(first, end, visit); }, visit);
  }

  template <uint32_t kSums, uint32_t kPeaks, int kCount, class Visit>
  HWY_INLINE void fold(Reals<T, kCount>& totals, const Visit& visit) const {
    using Totals = Reals<T, kCount>;
    const auto is_peak = [](int part) OPDOCK_INLINE_LAMBDA { return (kPeaks >> part & 1) != 0; };
    const auto nothing = [&](int part) OPDOCK_INLINE_LAMBDA { return R(is_peak(part) ? -kInfinity<double> : 0); };
    const auto add = [&](Totals& to, const Totals& terms) OPDOCK_INLINE_LAMBDA {
      unrolled<kCount>([&](int part) OPDOCK_INLINE_LAMBDA {
        if (is_peak(part)) to.of[part].raw = hn::Max(to.of[part].raw, terms.of[part].raw);
        if ((kSums >> part & 1) != 0) to.of[part] = to.of[part] + terms.of[part];
      });
    };

    unrolled<kCount>([&](int part) OPDOCK_INLINE_LAMBDA { totals.of[part] = nothing(part); });
    const auto add_block = [&](int64_t first, int64_t end) OPDOCK_INLINE_LAMBDA {
      Totals block;
      unrolled<kCount>([&](int part) OPDOCK_INLINE_LAMBDA { block.of[part] = nothing(part); });
      // Terms are added in pairs, so that a short formula does not wait for its own sum. One or two come singly first,
      // whatever the count, so the compiler works out what the whole row shares only once.
      const int64_t singles_end = kQuick ? end - (end - first - kStep) / (2 * kStep) * 2 * kStep : end;
      Vec<Index> places = places_from(first);
      uint64_t vector = first / kStep;
      const auto next = [&]() OPDOCK_INLINE_LAMBDA {
        fetch_.at(vector++);
        const Totals terms = visit(Element<true>{*this, first, places});
        first += kStep;
        places += splat(Index{kStep});
        return terms;
      };
      do {
        add(block, next());
      } while (first < singles_end);
      while (kQuick && first < end) {
        Totals pair = next();
        add(pair, next());
        add(block, pair);
      }
      add(totals, block);
    };
    for_each_stretch(
        [&](int64_t first, int64_t end) OPDOCK_INLINE_LAMBDA {
          for (; first < end; first += kTermsInBlock * kStep)
            add_block(first, lesser(first + kTermsInBlock * kStep, end));
        },
        [&](const auto& element) OPDOCK_INLINE_LAMBDA {
          Totals terms = visit(element);
          const auto is_in_row = hn::FirstN(kTag<T>, element.count());
          unrolled<kCount>([&](int part) OPDOCK_INLINE_LAMBDA {
            terms.of[part] = select(is_in_row, terms.of[part], nothing(part));
          });
          add(totals, terms);
        });
    if constexpr (kAcrossLanes) {
      unrolled<kCount>([&](int part) OPDOCK_INLINE_LAMBDA {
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
    static constexpr bool kMayBeLabel = !kWhole || !kAcrossLanes;
    const RowSweep& sweep;
    int64_t at;
    Vec<Index> places;

    HWY_INLINE int64_t offset() const { return kAcrossLanes ? at : at * kLanes<T>; }
    HWY_INLINE int64_t count() const { return lesser(sweep.arrays_.elements - at, kStep); }
    HWY_INLINE R read(const T* row) const {
      return R::of(kWhole ? load(row + offset()) : load_first(row + at, count(), T{1}));
    }
    HWY_INLINE void store_in(T* row, R value) const {
      kWhole ? store(value.raw, row + offset()) : store_up_to(value.raw, count(), row + at);
    }

    HWY_INLINE R input(int index) const { return read(sweep.arrays_.from[index] + sweep.start_); }
    HWY_INLINE R direction(int index) const { return read(sweep.arrays_.from[Arrays::kInputs + index] + sweep.start_); }
    HWY_INLINE R upstream() const { return read(sweep.arrays_.from[Arrays::kUpstream] + sweep.start_); }
    HWY_INLINE R class_input(int index, double if_absent) const {
      if (kQuick) return if_absent;
      const T* const row = sweep.arrays_.class_inputs[index];
      return kAcrossLanes ? read(row) : R::of(splat(row[at]));
    }
    HWY_INLINE auto is_label() const { return hn::RebindMask(kTag<T>, places == sweep.labels_); }
    HWY_INLINE R kept() const { return read(sweep.arrays_.to[kKeptIn] + sweep.start_); }
    HWY_INLINE void keep(R value) const { store_in(sweep.arrays_.to[kKeptIn] + sweep.start_, value); }
    HWY_INLINE void write(int index, R value) const {
      if (index != kKeptIn && !sweep.arrays_.to[index]) return;
      value = sweep.if_live(value);
      store_in(sweep.arrays_.to[index] + sweep.start_, value);
      if (kQuick && kOrder > 0) sweep.spoilt_ = hn::Or(sweep.spoilt_, hn::IsNaN(value.raw));
    }
  };

  template <class Number>
  HWY_INLINE static Vec<Number> per_row(const Number* numbers) {
    return kAcrossLanes ? splat(*numbers) : load(numbers);
  }
  HWY_INLINE static Vec<Index> places_from(int64_t first) {
    const Vec<Index> start = splat(static_cast<Index>(first));
    return kAcrossLanes ? start + hn::Iota(kTag<Index>, 0) : start;
  }

  /// Across the lanes, the vector with the label and a last, partial one are special, so that no other looks for
  /// either.
  template <class Plain, class Special>
  HWY_INLINE void for_each_stretch(const Plain& plain, const Special& special) const {
    if constexpr (kAcrossLanes) {
      const int64_t whole = arrays_.elements / kStep * kStep;
      int64_t end = RowCounts<Formula>::kHasLabel ? hn::GetLane(labels_) / kStep * kStep : whole;
      for (int64_t first = 0; first < arrays_.elements; first = end + kStep, end = whole) {
        plain(first, end);
        if (end < arrays_.elements) special(Element<false>{*this, end, places_from(end)});
      }
    } else {
      plain(0, arrays_.elements);
    }
  }

  template <class Visit>
  HWY_INLINE void visit_whole(int64_t first, int64_t end, const Visit& visit) const {
    Vec<Index> places = places_from(first);
    for (int64_t at = first, vector = first / kStep; at < end; at += kStep, places += splat(Index{kStep})) {
      fetch_.at(vector++);
      visit(Element<true>{*this, at, places});
    }
  }

  const Arrays& arrays_;
  int64_t start_;
  Fetch fetch_;
  Vec<Index> labels_;
  mutable typename R::Condition spoilt_ = hn::FirstN(kTag<T>, 0);
  R label_weight_;
  R upstream_;
  Reals<T, RowCounts<Formula>::kAttributes> attributes_;
};

}  // namespace detail
OPDOCK_SDK_END

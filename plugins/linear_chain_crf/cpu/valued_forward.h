// The scaled method's forward sweep, which carries beside each alpha the mean value of the paths that end there.
//
// It raises no state: a chain in which one falls below the floor fails the guard. All chains run for as many steps as
// the longest, and one that has ended runs on with scores of 0.
#pragma once

#include "cpu/strips.h"
#include "cpu/valued_model.h"

OPDOCK_KERNELS_BEGIN

/// A sequence, or a piece of one, with its steps' rows one after another.
template <class T>
struct ValuedChain {
  const T* scores;
  const T* values;  ///< Null for zeros, and for the surprisal.
  T* slopes;        ///< Null unless they are wanted.
  int64_t steps = 0;
  T weight = 1;
  T offset = 0;
  /// The steps that are its own, and not an overlap. It has a start if they are its first, and an end if its last.
  int64_t own_first = 0;
  int64_t own_end = steps;

  bool passed_guard = false;
};

/// What a chain's own steps add to these numbers.
struct ValuedTotals {
  double log_partition = 0;  ///< Without the peaks.
  double mean = 0;
  double rounded = 0;  ///< The size of the terms, each of which has rounded the other two.

  void operator+=(const ValuedTotals& more) {
    log_partition += more.log_partition;
    mean += more.mean;
    rounded += more.rounded;
  }
};

template <class T, class Strips>
class ValuedForward {
 public:
  using V = Vec<T>;
  using Mask = hn::Mask<hn::ScalableTag<T>>;
  static constexpr int kL = kLanes<T>;
  /// The steps are counted in T.
  static constexpr int64_t kMostSteps = int64_t{1} << 24;

  /// Each has a row for each step. Without values, only the alphas do.
  struct Scratch {
    Scratch(int64_t row_size, int64_t steps, PathValue kind, bool with_backward, Arena& arena)
        : alphas(take_rows(row_size, steps, arena)),
          pasts(take_rows(row_size, kind == PathValue::none ? 0 : steps, arena)),
          inverses(with_backward ? take_rows(row_size, steps, arena) : nullptr),
          arrivals(with_backward ? take_rows(row_size, steps, arena) : nullptr),
          products(arena.take<T>(3, row_size)) {}

    static T* take_rows(int64_t row_size, int64_t steps, Arena& arena) {
      return arena.take<T>(steps * row_size + greater(detail::Transposer<T>::kSide * kL, RowsCounter<T>::kMostHeight));
    }

    T* alphas;    ///< The scores come before them here, and then the exponentials.
    T* pasts;     ///< Each times its alpha. The steps' values come before them.
    T* inverses;  ///< Of the weight that arrives at each tag.
    T* arrivals;  ///< The mean value that does.
    T* products;
  };

  /// A vector for each strip, with a number of each chain in its lanes.
  struct ByChain {
    HWY_ALIGN T lanes[Strips::kMostStrips * kL];
    HWY_INLINE V operator[](int strip) const { return load(lanes + strip * kL); }
  };

  /// The chains come longest first. It takes its scratch from the arena.
  ValuedForward(const ValuedModel<T>& valued_model, std::span<ValuedChain<T>> group, Arena& arena)
      : model(valued_model),
        chains(group),
        longest(chains[0].steps),
        strips(model.scaled.tags, static_cast<int>(chains.size())),
        scratch(strips.row_size(), longest, model.kind, chains[0].slopes != nullptr, arena),
        last_steps(by_chain([](const ValuedChain<T>& chain) { return chain.steps - 1; })) {}

  /// Sets each chain's passed_guard.
  template <PathValue kValue>
  void run() {
    strips.copy_in(runs_of(&ValuedChain<T>::scores).runs, longest, -kInfinity<T>, scratch.alphas);
    if (kValue == PathValue::given) strips.copy_in(runs_of(&ValuedChain<T>::values).runs, longest, 0, scratch.pasts);
    exponentiate<kValue == PathValue::surprisal>();
    join_ends();
    if constexpr (kValue == PathValue::none) {
      sweep<false, false>();
    } else if (kValue == PathValue::surprisal || model.has_move_values) {
      sweep<true, true>();
    } else {
      sweep<true, false>();
    }
  }

  ValuedTotals totals_of(int index) const {
    const ValuedChain<T>& chain = chains[index];
    const int lane = Strips::lane_of(index);
    const StepSums last = sums_at(index, chain.own_end - 1);
    const StepSums before = chain.own_first > 0 ? sums_at(index, chain.own_first - 1) : StepSums{1, 0};
    return {exponents_[lane] * std::numbers::ln2 + std::log(last.alphas / before.alphas),
            centres_[lane] + last.mean() - before.mean(),
            magnitudes_[lane] + std::abs(last.mean()) + static_cast<double>(chain.own_end - chain.own_first)};
  }

  struct StepSums {
    double alphas;
    double pasts;
    double mean() const { return pasts / alphas; }
  };
  StepSums sums_at(int chain, int64_t step) const {
    StepSums sums{0, 0};
    for (int tag = 0; tag < model.scaled.tags; ++tag) {
      sums.alphas += scratch.alphas[place_of(chain, step, tag)];
      sums.pasts += scratch.pasts[place_of(chain, step, tag)];
    }
    return sums;
  }

  int64_t place_of(int chain, int64_t step, int tag) const {
    return step * strips.row_size() + strips.place_of(chain, tag);
  }

  /// A lane that has no chain gets -1.
  template <class NumberOf>
  ByChain by_chain(const NumberOf& number_of) const {
    ByChain all;
    std::fill_n(all.lanes, strips.count() * kL, T{-1});
    for (int chain = 0; chain < std::ssize(chains); ++chain)
      std::fill_n(all.lanes + Strips::lane_of(chain), Strips::kLanesOfChain, static_cast<T>(number_of(chains[chain])));
    return all;
  }

  const ValuedModel<T>& model;
  std::span<ValuedChain<T>> chains;
  int64_t longest;
  Strips strips;
  Scratch scratch;
  ByChain last_steps;

 private:
  struct Runs {
    detail::Run<const T> runs[Strips::kMostChains];
  };
  Runs runs_of(const T* ValuedChain<T>::*rows) const {
    Runs all;
    for (size_t at = 0; at < chains.size(); ++at) {
      if (chains[at].*rows) all.runs[at] = {chains[at].*rows, chains[at].steps * model.scaled.tags};
    }
    return all;
  }

  template <bool kScoresAreValues>
  HWY_NOINLINE void exponentiate() const {
    const int size = strips.size();
    const int64_t stride = strips.stride();
    const int64_t count = longest * strips.count();
    const T* const rounders = model.scaled.rounders;
    T* scores = scratch.alphas;
    T* values = scratch.pasts;
    V peak = load(scores);
    for (int at = kL; at < size; at += kL) peak = hn::Max(peak, load(scores + at));
    for (int64_t strip = 0; strip < count; ++strip, scores += stride, values += kScoresAreValues ? stride : 0) {
      const T* const next = strip + 1 < count ? scores + stride : scores;
      const auto exponentiate_strip = [&](const auto& rounder_at) OPDOCK_INLINE_LAMBDA {
        const V whole_peak = Strips::highest(peak);
        peak = splat(-kInfinity<T>);
        for (int at = 0; at < size; at += kL) {
          peak = hn::Max(peak, load(next + at));
          const V centred = load(scores + at) - whole_peak;
          if (kScoresAreValues) store(hn::Max(centred, splat(ValuedModel<T>::kLeastScore)), values + at);
          store(scaled_exp<T>(centred, rounder_at(at)), scores + at);
        }
      };
      strip < strips.count()
          ? exponentiate_strip([](int /*at*/) OPDOCK_INLINE_LAMBDA { return splat(rounder_for(T{0})); })
          : exponentiate_strip([rounders](int at) OPDOCK_INLINE_LAMBDA { return Strips::of_tags(rounders, at); });
    }
  }

  // The start's weights and values join each chain's first step, and the end's its last.
  void join_ends() const {
    const auto join = [&](int64_t step, const ByChain& joining, const T* weights, const T* values) {
      for (int strip = 0; strip < strips.count(); ++strip) {
        const Mask joins = joining[strip] == splat(static_cast<T>(step));
        for (int at = 0; at < strips.size(); at += kL) {
          const int64_t place = step * strips.row_size() + strip * strips.stride() + at;
          store(load(scratch.alphas + place) * hn::IfThenElse(joins, Strips::of_tags(weights, at), splat(T{1})),
                scratch.alphas + place);
          if (values)
            store(load(scratch.pasts + place) + hn::IfThenElseZero(joins, Strips::of_tags(values, at)),
                  scratch.pasts + place);
        }
      }
    };
    join(0, by_chain([](const ValuedChain<T>& chain) { return chain.own_first; }), model.scaled.start,
         model.start_values);
    const ByChain ends =
        by_chain([](const ValuedChain<T>& chain) { return chain.own_end == chain.steps ? chain.steps - 1 : -1; });
    for (size_t at = 0; at < chains.size(); ++at) {
      if (at == 0 || chains[at].steps != chains[at - 1].steps)
        join(chains[at].steps - 1, ends, model.scaled.end, model.end_values);
    }
  }

  // What a strip hands to its next step.
  struct Carried {
    V sum;
    V centre;
    V least;   ///< Of all that has arrived, and of the sums.
    V widest;  ///< Of the pasts' magnitudes.
  };

  template <bool kWithValues, bool kWithMoveValues>
  HWY_NOINLINE void sweep() {
    const Strips layout = strips;
    const int64_t row = layout.row_size();
    const ByChain own_firsts = by_chain([](const ValuedChain<T>& chain) { return chain.own_first; });
    const ByChain own_ends = by_chain([](const ValuedChain<T>& chain) { return chain.own_end; });
    std::fill_n(scratch.products, row, T{1});
    std::fill_n(scratch.products + row, 2 * row, T{0});
    for (double* const sums : {exponents_, centres_, magnitudes_}) std::fill_n(sums, layout.count() * kL, 0.0);
    Carried carried[Strips::kMostStrips];
    for (int strip = 0; strip < layout.count(); ++strip)
      carried[strip] = {splat(T{1}), splat(T{0}), splat(T{1}), splat(T{0})};
    size_t running = chains.size();
    for (int64_t step = 0; step < longest; ++step) {
      if (step > 0) {
        const T* const alphas = scratch.alphas + (step - 1) * row;
        if constexpr (kWithValues) {
          layout.template multiply<2>({alphas, scratch.pasts + (step - 1) * row}, model.scaled.moves, step,
                                      scratch.products);
        } else {
          layout.template multiply<1>({alphas}, model.scaled.moves, step, scratch.products);
        }
        if (kWithMoveValues)
          layout.template multiply<1>({alphas}, model.valued_moves, step, scratch.products + 2 * row);
      }
      for (int strip = 0; strip < layout.count(); ++strip) {
        const Rescaling<T> rescaling = rescaling_for<T>(carried[strip].sum);
        if constexpr (kWithValues) {
          const V now = splat(static_cast<T>(step));
          const Mask is_own = hn::And(now >= own_firsts[strip], now < own_ends[strip]);
          const V centre = hn::IfThenElseZero(is_own, carried[strip].centre);
          add_lanes_to<T>(hn::IfThenElseZero(is_own, rescaling.exponent), exponents_ + strip * kL);
          add_lanes_to<T>(centre, centres_ + strip * kL);
          add_lanes_to<T>(hn::Abs(centre), magnitudes_ + strip * kL);
        }
        advance<kWithValues, kWithMoveValues>(layout, step * row, strip * layout.stride(), rescaling.factor,
                                              carried[strip]);
      }
      if (step % kStepsBetweenTests == kStepsBetweenTests - 1 && all_have_failed(carried)) return;
      for (; running > 0 && chains[running - 1].steps == step + 1; --running)
        judge(static_cast<int>(running) - 1, carried);
    }
  }

  template <bool kWithValues, bool kWithMoveValues>
  HWY_INLINE void advance(const Strips& layout, int64_t row_place, int64_t strip_place, V factor,
                          Carried& carried) const {
    const Scratch rows = scratch;
    const int64_t row = layout.row_size();
    const T* const products = rows.products + strip_place;
    const int64_t first = row_place + strip_place;
    V sum = splat(T{0});
    V least = carried.least;
    V highest = splat(-kInfinity<T>);
    V lowest = splat(kInfinity<T>);
    for (int at = 0; at < layout.size(); at += kL) {
      const V arriving = load(products + at) * factor;
      const V alpha = arriving * load(rows.alphas + first + at);
      least = hn::Min(least, arriving);
      sum += alpha;
      store(alpha, rows.alphas + first + at);
      if constexpr (kWithValues) {
        const V inverse = splat(T{1}) / load(products + at);
        V arrival = load(products + row + at);
        if (kWithMoveValues) arrival += load(products + 2 * row + at);
        arrival *= inverse;
        const V past = arrival - carried.centre + load(rows.pasts + first + at);
        highest = hn::Max(highest, past);
        lowest = hn::Min(lowest, past);
        store(alpha * past, rows.pasts + first + at);
        if (!rows.inverses) continue;
        store(inverse, rows.inverses + first + at);
        store(arrival, rows.arrivals + first + at);
      }
    }
    carried.sum = Strips::sum(sum);
    carried.least = hn::Min(least, carried.sum);
    if constexpr (kWithValues) {
      highest = Strips::highest(highest);
      lowest = Strips::lowest(lowest);
      // Unlike their mean, this makes no past larger, so a huge value on an unlikely tag costs the others no digits.
      carried.centre = hn::Max(lowest, hn::Min(highest, splat(T{0})));
      carried.widest = hn::Max(carried.widest, hn::Max(highest, hn::Neg(lowest)));
    }
  }

  static constexpr int kStepsBetweenTests = 16;
  HWY_NOINLINE bool all_have_failed(const Carried* carried) const {
    for (int strip = 0; strip < strips.count(); ++strip) {
      const Mask is_sound = Strips::lowest(carried[strip].least) >= splat(Guard<T>::kFloor);
      if (!hn::AllFalse(kTag<T>, hn::And(is_sound, last_steps[strip] >= splat(T{0})))) return false;
    }
    return true;
  }

  // A NaN reaches every later sum, so only the last is tested for one.
  void judge(int index, const Carried* carried) {
    // With more, the sums of the counts could overflow.
    constexpr T kMostSlope = 0x1p36;
    ValuedChain<T>& chain = chains[index];
    const int lane = Strips::lane_of(index);
    const auto of_chain = [&](V some) {
      HWY_ALIGN T lanes[kL];
      store(some, lanes);
      return lanes[lane % kL];
    };
    const Carried& own = carried[lane / kL];
    const T largest = of_chain(own.widest) + model.largest_move_value + std::abs(chain.offset);
    chain.passed_guard = of_chain(own.sum) >= Guard<T>::kFloor &&
                         of_chain(Strips::lowest(own.least)) >= Guard<T>::kFloor &&
                         greater(largest, T{1}) * greater(std::abs(chain.weight), T{1}) <= kMostSlope;
  }

  // By lane, over each chain's own steps.
  double exponents_[Strips::kMostStrips * kL];
  double centres_[Strips::kMostStrips * kL];
  double magnitudes_[Strips::kMostStrips * kL];
};

OPDOCK_KERNELS_END

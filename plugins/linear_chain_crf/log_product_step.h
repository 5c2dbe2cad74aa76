// One step of the method of log products: what arrives at each tag from the step before. README.md has the mathematics.
#pragma once

#include "log_domain.h"
#include "log_product_model.h"

OPDOCK_KERNELS_BEGIN

/// What the forward sweep keeps of a step.
struct LogState {
  double* log_alphas;  ///< The largest is 0.
  double* pasts;       ///< Given each tag, the mean value of the path so far, less a constant. Null without values.
};

/// The moves into one tag, or into the end.
struct Arrival {
  double top = -kInfinity<double>;  ///< The logarithm of the heaviest.
  double spill = 0;                 ///< log(1 + the others over the heaviest), which keeps its digits when it is tiny.
  double mean = 0;                  ///< Of the pasts and the moves' values. A surprisal's is without the spill.
};

/// The whole team makes each call. It shares `rows`, which has room for kRows padded rows.
template <class Team, class T, PathValue kValue>
class LogProductStep {
 public:
  /// The first four are summed together.
  enum Row { kTotal, kMean, kLargest, kTop, kSpill, kWeight, kInverse, kLogArriving, kRows };
  static constexpr bool kIsSurprisal = kValue == PathValue::surprisal;
  /// Terms below the least double are lost. Beside a total of this or more, they are less than 1e-57 of it.
  static constexpr double kLeastTotal = 1e-250;

  OPDOCK_KERNEL_INLINE LogProductStep(const ValuedScores<T>& scores, const LogProductModel& model, double* rows)
      : scores_(scores), model_(model), rows_(rows) {}

  OPDOCK_KERNEL_INLINE double* row(int index) const { return rows_ + index * model_.stride; }

  template <class Visit>
  OPDOCK_KERNEL_INLINE void for_each_tag(const Visit& visit) const {
    for (int tag = Team::rank(); tag < model_.tags; tag += Team::size()) visit(tag);
  }
  /// A GPU's thread gets the same tags from both.
  template <class Visit>
  OPDOCK_KERNEL_INLINE void for_each_vector(const Visit& visit) const {
    for (int at = Team::rank() * kDoubles; at < model_.tags; at += Team::size() * kDoubles) visit(at);
  }

  /// Fills kSums rows from `first` on. add(other, at, sums) adds one other tag's terms to the sums of the tags at `at`.
  template <int kSums, class Add>
  OPDOCK_KERNEL_INLINE void sum_over_tags(double* first, double initial, const Add& add) const {
    constexpr int kBlock = 16;  // A large matrix is then read in a few streams, and the sums are seldom stored.
    constexpr int kTile = kDoubles > 1 ? 3 : 1;  // On a CPU, one vector's sums would wait for each other.
    const int tags = model_.tags;
    const int stride = model_.stride;
    for (int begin = 0; begin < tags; begin += kBlock) {
      const auto sum_tile = [&](auto vectors, int at) OPDOCK_INLINE_LAMBDA {
        constexpr int kCount = decltype(vectors)::value;
        const auto place = [=](int sum) { return first + sum % kSums * stride + at + sum / kSums * kDoubles; };
        Doubles sums[kCount * kSums];
        unrolled<kCount * kSums>(
            [&](int sum) OPDOCK_INLINE_LAMBDA { sums[sum] = begin == 0 ? initial : load_doubles(place(sum)); });
        for (int other = begin, end = lesser(begin + kBlock, tags); other < end; ++other)
          unrolled<kCount>([&](int vector)
                               OPDOCK_INLINE_LAMBDA { add(other, at + vector * kDoubles, sums + vector * kSums); });
        unrolled<kCount * kSums>([&](int sum) OPDOCK_INLINE_LAMBDA { store_doubles(sums[sum], place(sum)); });
      };
      int at = Team::rank() * kDoubles;
      for (; at + (kTile - 1) * kDoubles < tags; at += Team::size() * kTile * kDoubles)
        sum_tile(std::integral_constant<int, kTile>(), at);
      if constexpr (kTile > 1) {
        if (at < tags)
          at + kDoubles < tags ? sum_tile(std::integral_constant<int, 2>(), at)
                               : sum_tile(std::integral_constant<int, 1>(), at);
      }
    }
  }

  OPDOCK_KERNEL_INLINE void find_weights(const double* log_alphas) const {
    for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA {
      store_doubles(exp_of_minus_abs(load_doubles(log_alphas + at)), row(kWeight) + at);
    });
    Team::sync();
  }

  /// Fills the rows for each tag that is not -inf in `after`. Without kWithLogs, kSpill and kLogArriving are filled
  /// only where kInverse is 0, which marks a tag whose total is too small to divide by.
  template <bool kWithLogs>
  OPDOCK_KERNEL_INLINE void arrive(const LogState& before, const double* after) const {
    find_weights(before.log_alphas);
    multiply(before);
    for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA {
      Doubles total = load_doubles(row(kTotal) + at);
      if constexpr (kIsSurprisal) {
        const Doubles largest = load_doubles(row(kLargest) + at);
        if (kWithLogs) store_doubles(log1p(total / larger(largest, kLeastTotal / kMostTags)), row(kSpill) + at);
        total = total + largest;
      }
      const Doubles inverse = select(total >= kLeastTotal, 1 / total, 0);
      store_doubles(inverse, row(kInverse) + at);
      if (kValue != PathValue::none) store_doubles(load_doubles(row(kMean) + at) * inverse, row(kMean) + at);
      if (kWithLogs)
        store_doubles(log(max(total, kLeastTotal)) + load_doubles(model_.column_peaks + at), row(kLogArriving) + at);
    });
    for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA {
      const bool is_sound = row(kInverse)[tag] != 0 && (kValue == PathValue::none || std::isfinite(row(kMean)[tag]));
      if (is_sound || after[tag] == -kInfinity<double>) return;
      const Arrival arrival = exact_arrival(before, tag);
      row(kInverse)[tag] = 0;
      row(kTop)[tag] = arrival.top;
      row(kSpill)[tag] = arrival.spill;
      row(kMean)[tag] = arrival.mean;
      row(kLogArriving)[tag] = arrival.top + arrival.spill;
    });
  }

  static constexpr int kEnd = -1;
  /// These two take a tag, or kEnd, for `to`.
  OPDOCK_KERNEL_INLINE double move_score(int from, int to) const {
    return to == kEnd ? scores_.move_score(kEndRow, from) : scores_.move_score(kFirstMoveRow + from, to);
  }
  OPDOCK_KERNEL_INLINE double move_value(int from, int to) const {
    return to == kEnd ? scores_.move_value(kEndRow, from) : scores_.move_value(kFirstMoveRow + from, to);
  }

  /// With an exponential for each move, by one thread.
  OPDOCK_KERNEL_INLINE Arrival exact_arrival(const LogState& before, int to) const {
    Arrival arrival;
    int heaviest = 0;
    for (int from = 0; from < model_.tags; ++from) {
      const double term = before.log_alphas[from] + move_score(from, to);
      if (!(term < kInfinity<double>)) return {kNaN<double>, kNaN<double>, kNaN<double>};
      if (term > arrival.top) heaviest = from;
      arrival.top = greater(arrival.top, term);
    }
    double others = 0;
    for (int from = 0; from < model_.tags; ++from) {
      const double term = before.log_alphas[from] + move_score(from, to);
      if (term == -kInfinity<double>) continue;
      const double gap = arrival.top - term;
      const double weight = exp_of_gap(gap);
      if (from != heaviest) others += weight;
      if constexpr (kValue != PathValue::none) {
        const double value = before.pasts[from] + (kIsSurprisal ? gap : move_value(from, to));
        // A weight that has only underflowed does not cancel an infinite value.
        arrival.mean += std::isfinite(value) ? weight * value : value;
      }
    }
    arrival.spill = std::log1p(others);
    arrival.mean /= 1 + others;
    return arrival;
  }

  /// exp(-gap), without the time that an underflow takes.
  OPDOCK_KERNEL_INLINE static double exp_of_gap(double gap) {
    constexpr double kWidestGap = 700;
    return gap > kWidestGap ? 0 : std::exp(-gap);
  }

 private:
  OPDOCK_KERNEL_INLINE void multiply(const LogState& before) const {
    const double* const weights = row(kWeight);
    const LogProductModel::Moves moves = model_.moves;
    const int64_t stride = model_.stride;
    const auto move_of = [=](int from, int at)
                             OPDOCK_INLINE_LAMBDA { return load_doubles(moves.weights + from * stride + at); };
    const auto value_of = [=](int from, int at)
                              OPDOCK_INLINE_LAMBDA { return load_doubles(moves.values + from * stride + at); };

    if constexpr (kValue == PathValue::none) {
      sum_over_tags<1>(row(kTotal), 0, [=](int from, int at, Doubles* sums) OPDOCK_INLINE_LAMBDA {
        sums[kTotal] = times_plus(weights[from], move_of(from, at), sums[kTotal]);
      });
    } else if constexpr (kValue == PathValue::given) {
      const auto sum_with = [&](const auto& arriving_value) OPDOCK_INLINE_LAMBDA {
        sum_over_tags<2>(row(kTotal), 0, [=](int from, int at, Doubles* sums) OPDOCK_INLINE_LAMBDA {
          const Doubles term = weights[from] * move_of(from, at);
          sums[kTotal] = sums[kTotal] + term;
          sums[kMean] = times_plus(term, arriving_value(from, at), sums[kMean]);
        });
      };
      const double* const pasts = before.pasts;
      moves.values ? sum_with([=](int from, int at) OPDOCK_INLINE_LAMBDA { return pasts[from] + value_of(from, at); })
                   : sum_with([=](int from, int /*at*/) OPDOCK_INLINE_LAMBDA { return Doubles(pasts[from]); });
    } else {
      // The largest term is kept out of the total, and has a gap of exactly 0, so it cannot drown the others.
      double* const tops = row(kTop);
      sum_over_tags<1>(tops, -kInfinity<double>, [=](int from, int at, Doubles* top) OPDOCK_INLINE_LAMBDA {
        *top = larger(*top, before.log_alphas[from] + value_of(from, at));
      });
      sum_over_tags<3>(row(kTotal), 0, [=](int from, int at, Doubles* sums) OPDOCK_INLINE_LAMBDA {
        constexpr double kFiniteGap = 1e300;  // For a forbidden move, whose term is 0.
        const Doubles term = weights[from] * move_of(from, at);
        const Doubles gap = load_doubles(tops + at) - (before.log_alphas[from] + value_of(from, at));
        sums[kMean] = times_plus(term, smaller(gap, kFiniteGap) + before.pasts[from], sums[kMean]);
        sums[kTotal] = sums[kTotal] + smaller(sums[kLargest], term);
        sums[kLargest] = larger(sums[kLargest], term);
      });
    }
  }

  const ValuedScores<T>& scores_;
  const LogProductModel& model_;
  double* rows_;
};

OPDOCK_KERNELS_END

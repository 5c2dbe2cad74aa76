#include <opdock/sdk/cpu/vector.h>

#include <algorithm>

OPDOCK_KERNELS_BEGIN

// A table is far larger than the caches, so its rows are asked for this many features before their use.
constexpr int64_t kFeaturesAhead = 24;

template <class T>
class FeatureRows {
 public:
  FeatureRows(const Call& call, Tensor table)
      : rows(call.input("Ids").dim(0)),
        in_row(call.input("Ids").dim(1)),
        width(table.dim(1)),
        ids_(call.input("Ids").integers()),
        table_(table.data<T>()) {
    for (int64_t at = 0; at < rows * in_row; ++at) {
      if (ids_[at] < -1 || ids_[at] >= table.dim(0))
        throw Fault{call.input_position("Ids"), 0, at, ids_[at], table.dim(0)};
    }
  }

  /// Visits the table's row for each feature of one row of Ids.
  template <class Visit>
  HWY_INLINE void for_each_of(int64_t row, const Visit& visit) const {
    for (int64_t at = row * in_row; at < (row + 1) * in_row; ++at) {
      if (at + kFeaturesAhead < rows * in_row && width > 0) {
        const T* const later = table_ + greater<int64_t>(ids_[at + kFeaturesAhead], 0) * width;
        __builtin_prefetch(later);
        __builtin_prefetch(later + width / 2);
        __builtin_prefetch(later + width - 1);
      }
      if (ids_[at] >= 0) visit(table_ + ids_[at] * width);
    }
  }

  const int64_t rows;
  const int64_t in_row;
  const int64_t width;

 private:
  Integers ids_;
  T* table_;
};

template <class T>
struct FeatureSum {
  FeatureSum(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    constexpr int64_t kRowsInTask = 1024;
    const FeatureRows<T> features(call, call.input("Table"));
    call.parallel_for(ceil_div(features.rows, kRowsInTask), [&](int64_t task, int /*worker*/) {
      for (int64_t row = task * kRowsInTask; row < lesser((task + 1) * kRowsInTask, features.rows); ++row) {
        for (int64_t column = 0; column < features.width; column += kLanes<T>) {
          const int64_t left = features.width - column;
          Vec<T> sum = splat(T{0});
          features.for_each_of(row, [&](const T* weights) { sum += load_up_to(weights + column, left, T{0}); });
          store_up_to(sum, left, call.output(0).template data<T>() + row * features.width + column);
        }
      }
    });
  }

  const Call& call;
};

// One thread does it, because rows share features.
template <class T>
struct FeatureSumGradient {
  FeatureSumGradient(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    if (!call.output(0)) return;
    const FeatureRows<T> features(call, call.output(0));
    for (int64_t row = 0; row < features.rows; ++row) {
      const T* const upstream = call.input("Out@GRAD").template data<T>() + row * features.width;
      features.for_each_of(row, [&](T* sums) {
        for (int64_t column = 0; column < features.width; column += kLanes<T>) {
          const int64_t left = features.width - column;
          store_up_to(load_up_to(sums + column, left, T{0}) + load_up_to(upstream + column, left, T{0}), left,
                      sums + column);
        }
      });
    }
  }

  const Call& call;
};

const Registration kFeatureSum(kernels<FeatureSum>("feature_sum"), gradient_kernels<FeatureSumGradient>("feature_sum"));

OPDOCK_KERNELS_END

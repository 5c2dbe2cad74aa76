#include <opdock/sdk/cpu/vector.h>
#include <opdock/sdk/offsets.h>

OPDOCK_KERNELS_BEGIN

// Weight is far larger than the caches, so its rows are asked for this many values before their use.
constexpr int64_t kValuesAhead = 16;
constexpr int kMostVectors = 4;

// Some neighbouring columns. The last vector may overlap the one before, which is much faster than a masked store.
template <class T, int kWidth, int kCount>
struct Columns {
  static constexpr hn::CappedTag<T, kWidth> kLanesTag{};
  static constexpr int kVectors = kCount;
  using Vector = hn::Vec<hn::CappedTag<T, kWidth>>;

  HWY_INLINE int64_t start(int vector) const {
    return vector + 1 < kCount ? first + int64_t{vector} * kWidth : end - kWidth;
  }
  HWY_INLINE Vector load(const T* row, int vector) const { return hn::LoadU(kLanesTag, row + start(vector)); }
  HWY_INLINE void store(const Vector* vectors, T* row) const {
    HWY_UNROLL(4)
    for (int vector = 0; vector < kCount; ++vector) hn::StoreU(vectors[vector], kLanesTag, row + start(vector));
  }

  int64_t first;
  int64_t end;
};

// No two of the visited groups share a column.
template <class T, int kWidth = kLanes<T>, class Visit>
void for_each_group(int64_t columns, const Visit& visit) {
  if constexpr (kWidth > 1) {
    if (columns < kWidth) return for_each_group<T, kWidth / 2>(columns, visit);
  }
  for (int64_t first = 0, end = 0; first < columns; first = end) {
    const int64_t left = ceil_div(columns - first, kWidth);
    const int64_t count = left == kMostVectors + 1 ? kMostVectors - 1 : lesser<int64_t>(left, kMostVectors);
    end = lesser(first + count * kWidth, columns);
    if (count == 1) visit(Columns<T, kWidth, 1>{first, end});
    if (count == 2) visit(Columns<T, kWidth, 2>{first, end});
    if constexpr (kWidth == kLanes<T>) {
      if (count == 3) visit(Columns<T, kWidth, 3>{first, end});
      if (count == 4) visit(Columns<T, kWidth, 4>{first, end});
    }
  }
}

template <class T>
struct SparseMatrix {
  explicit SparseMatrix(const Call& call)
      : values(call.input("X").data<T>()),
        ids(call.input("Ids").integers()),
        offsets{call.input("Offsets").integers(), call.input_position("Offsets"), call.input("Offsets").dim(0) - 1,
                call.input("X").dim(0)},
        width(call.input("Weight").dim(1)) {
    offsets.require_good();
    const int64_t features = call.input("Weight").dim(0);
    for (int64_t at = 0; at < offsets.rows; ++at) {
      if (ids[at] < 0 || ids[at] >= features)
        throw Fault{call.input_position("Ids"), kFirstOwnRule, at, ids[at], features};
    }
  }

  /// Calls visit(a value's position, the row of `table` that it picks) for each value in one row.
  template <class Element, class Group, class Visit>
  HWY_INLINE void for_each_in(int64_t row, Element* table, const Group& group, const Visit& visit) const {
    for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; ++at) {
      const T* const later = table + ids[lesser(at + kValuesAhead, offsets.rows - 1)] * width;
      __builtin_prefetch(later + group.first);
      __builtin_prefetch(later + group.end - 1);
      visit(at, table + ids[at] * width);
    }
  }

  const T* values;
  Integers ids;
  Offsets offsets;
  int64_t width;
};

template <class T>
struct SparseLinear {
  SparseLinear(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    constexpr int64_t kRowsInTask = 1024;
    const SparseMatrix<T> matrix(call);
    call.parallel_for(ceil_div(matrix.offsets.runs, kRowsInTask), [&](int64_t task, int /*worker*/) {
      for_each_group<T>(matrix.width, [&](auto group) {
        multiply(matrix, group, task * kRowsInTask, lesser((task + 1) * kRowsInTask, matrix.offsets.runs));
      });
    });
  }

  template <class Group>
  void multiply(const SparseMatrix<T> x, const Group group, int64_t first_row, int64_t end_row) const {
    const T* const weight = call.input("Weight").template data<T>();
    const T* const bias = call.input("Bias") ? call.input("Bias").template data<T>() : nullptr;
    T* const out = call.output(0).template data<T>();
    for (int64_t row = first_row; row < end_row; ++row) {
      typename Group::Vector sums[Group::kVectors];
      HWY_UNROLL(4)
      for (int vector = 0; vector < Group::kVectors; ++vector)
        sums[vector] = bias ? group.load(bias, vector) : hn::Zero(Group::kLanesTag);
      x.for_each_in(row, weight, group, [&](int64_t at, const T* weights) {
        HWY_UNROLL(4)
        for (int vector = 0; vector < Group::kVectors; ++vector)
          sums[vector] = hn::MulAdd(hn::Set(Group::kLanesTag, x.values[at]), group.load(weights, vector), sums[vector]);
      });
      group.store(sums, out + row * x.width);
    }
  }

  const Call& call;
};

// One thread does it, because rows share features.
template <class T>
struct SparseLinearGradient {
  SparseLinearGradient(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    const SparseMatrix<T> x(call);
    const T* const upstream = call.input("Out@GRAD").template data<T>();
    if (const Tensor of_weight = call.output("Weight@GRAD"))
      for_each_group<T>(x.width, [&](auto group) { scatter(x, group, upstream, of_weight.data<T>()); });
    if (const Tensor of_x = call.output("X@GRAD")) gather(x, upstream, of_x.data<T>());
    const Tensor of_bias = call.output("Bias@GRAD");
    for (int64_t column = 0; of_bias && column < x.width; ++column) {
      double sum = 0;
      for (int64_t row = 0; row < x.offsets.runs; ++row) sum += upstream[row * x.width + column];
      of_bias.data<T>()[column] = static_cast<T>(sum);
    }
  }

  template <class Group>
  static void scatter(const SparseMatrix<T> x, const Group group, const T* upstream, T* of_weight) {
    for (int64_t row = 0; row < x.offsets.runs; ++row) {
      typename Group::Vector arriving[Group::kVectors];
      HWY_UNROLL(4)
      for (int vector = 0; vector < Group::kVectors; ++vector)
        arriving[vector] = group.load(upstream + row * x.width, vector);
      x.for_each_in(row, of_weight, group, [&](int64_t at, T* slopes) {
        typename Group::Vector sums[Group::kVectors];
        HWY_UNROLL(4)
        for (int vector = 0; vector < Group::kVectors; ++vector)
          sums[vector] =
              hn::MulAdd(hn::Set(Group::kLanesTag, x.values[at]), arriving[vector], group.load(slopes, vector));
        group.store(sums, slopes);
      });
    }
  }

  void gather(const SparseMatrix<T>& x, const T* upstream, T* of_x) const {
    const T* const weight = call.input("Weight").template data<T>();
    for (int64_t row = 0; row < x.offsets.runs; ++row) {
      for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; ++at) {
        double sum = 0;
        for (int64_t column = 0; column < x.width; ++column)
          sum += upstream[row * x.width + column] * weight[x.ids[at] * x.width + column];
        of_x[at] = static_cast<T>(sum);
      }
    }
  }

  const Call& call;
};

const Registration kSparseLinear(kernels<SparseLinear>("sparse_linear"),
                                 gradient_kernels<SparseLinearGradient>("sparse_linear"));

OPDOCK_KERNELS_END

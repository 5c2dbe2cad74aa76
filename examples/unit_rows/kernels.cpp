// A kernel is a class. Its constructor reads shapes and takes any scratch from the arena, and run() does the work.
#include <opdock/sdk/eigen.h>
#include <opdock/sdk/kernel.h>

#include <cmath>

OPDOCK_KERNELS_BEGIN

// Calls visit(row, one over its length), on the host's threads.
template <class T, class Visit>
void for_each_row(const Call& call, const Visit& visit) {
  constexpr int64_t kRowsInTask = 256;
  const MatrixView<T> x = as_matrix<T>(call.input(0));
  const auto epsilon = static_cast<T>(call.attribute(0).real());
  call.parallel_for(ceil_div(x.rows(), kRowsInTask), [&](int64_t task, int /*worker*/) {
    for (int64_t row = task * kRowsInTask; row < lesser<int64_t>((task + 1) * kRowsInTask, x.rows()); ++row) {
      visit(row, 1 / std::sqrt(x.row(row).squaredNorm() + epsilon));
    }
  });
}

template <class T>
struct UnitRows {
  UnitRows(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    const MatrixView<T> x = as_matrix<T>(call.input(0));
    MatrixView<T> out = as_matrix<T>(call.output(0));
    for_each_row<T>(call, [&](int64_t row, T scale) { out.row(row) = scale * x.row(row); });
  }

  const Call& call;
};

// It gets the op's inputs, and then Out@GRAD.
template <class T>
struct UnitRowsGradient {
  UnitRowsGradient(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    if (!call.output(0)) return;
    const MatrixView<T> x = as_matrix<T>(call.input(0));
    const MatrixView<T> upstream = as_matrix<T>(call.input(1));
    MatrixView<T> gradient = as_matrix<T>(call.output(0));
    for_each_row<T>(call, [&](int64_t row, T scale) {
      gradient.row(row) = scale * (upstream.row(row) - scale * scale * upstream.row(row).dot(x.row(row)) * x.row(row));
    });
  }

  const Call& call;
};

const Registration kUnitRows(kernels<UnitRows>("unit_rows"), gradient_kernels<UnitRowsGradient>("unit_rows"));

OPDOCK_KERNELS_END

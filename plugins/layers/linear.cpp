#include <opdock/sdk/eigen.h>
#include <opdock/sdk/kernel.h>

OPDOCK_KERNELS_BEGIN

// Eigen packs tiles of this size on the stack, so no product allocates.
constexpr int64_t kTile = 96;

template <class T, class Left, class Right>
void multiply(const Call& call, const Left& left, const Right& right, MatrixView<T> product) {
  const int64_t across = ceil_div(product.cols(), kTile);
  call.parallel_for(ceil_div(product.rows(), kTile) * across, [&](int64_t task, int /*worker*/) {
    const int64_t row = task / across * kTile;
    const int64_t column = task % across * kTile;
    auto tile = product.block(row, column, lesser<int64_t>(kTile, product.rows() - row),
                              lesser<int64_t>(kTile, product.cols() - column));
    tile.setZero();
    for (int64_t inner = 0; inner < left.cols(); inner += kTile) {
      const int64_t depth = lesser<int64_t>(kTile, left.cols() - inner);
      tile.noalias() += left.block(row, inner, tile.rows(), depth) * right.block(inner, column, depth, tile.cols());
    }
  });
}

template <class T>
struct Linear {
  Linear(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    MatrixView<T> out = as_matrix<T>(call.output(0));
    multiply<T>(call, as_matrix<T>(call.input("X")), as_matrix<T>(call.input("Weight")), out);
    if (const Tensor bias = call.input("Bias")) out.rowwise() += as_matrix<T>(bias).row(0);
  }

  const Call& call;
};

template <class T>
struct LinearGradient {
  LinearGradient(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    const MatrixView<T> upstream = as_matrix<T>(call.input("Out@GRAD"));
    if (const Tensor of_x = call.output("X@GRAD"))
      multiply<T>(call, upstream, as_matrix<T>(call.input("Weight")).transpose(), as_matrix<T>(of_x));
    if (const Tensor of_weight = call.output("Weight@GRAD"))
      multiply<T>(call, as_matrix<T>(call.input("X")).transpose(), upstream, as_matrix<T>(of_weight));
    if (const Tensor of_bias = call.output("Bias@GRAD"))
      as_matrix<T>(of_bias) = upstream.template cast<double>().colwise().sum().template cast<T>();
  }

  const Call& call;
};

const Registration kLinear(kernels<Linear>("linear"), gradient_kernels<LinearGradient>("linear"));

OPDOCK_KERNELS_END

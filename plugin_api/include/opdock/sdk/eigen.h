// Eigen views of tensors, for kernels that want dense algebra. Link the plugin to Eigen3::Eigen.
#pragma once

#include <opdock/sdk/tensor.h>

#include <Eigen/Core>

namespace opdock::sdk {

template <class T>
using MatrixView = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
template <class T>
using ArrayView = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>;

/// The last axis gives the columns, and all others the rows.
template <class T>
MatrixView<T> as_matrix(Tensor tensor) {
  int64_t rows = 1;
  for (int axis = 0; axis + 1 < tensor.rank(); ++axis) rows *= tensor.dim(axis);
  return {tensor.data<T>(), rows, tensor.rank() == 0 ? 1 : tensor.dim(-1)};
}

template <class T>
ArrayView<T> as_array(Tensor tensor) {
  return {tensor.data<T>(), tensor.size()};
}

}  // namespace opdock::sdk

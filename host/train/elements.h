// A parameter's or a gradient's elements as an Eigen array.
#pragma once

#include <opdock/tensor.h>

#include <Eigen/Core>

namespace opdock {

template <class T>
using Elements = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>;

/// The tensor is float32 or float64.
template <class Visit>
void visit_elements(const Tensor& tensor, const Visit& visit) {
  if (tensor.dtype() == DType::float32) return visit(Elements<float>(tensor.elements<float>().data(), tensor.size()));
  visit(Elements<double>(tensor.elements<double>().data(), tensor.size()));
}

}  // namespace opdock

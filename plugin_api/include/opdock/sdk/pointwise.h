// Makes a pointwise loss's SIMD, threaded and CUDA kernels from its formula. pointwise_schema.h makes its schema.
#pragma once

#if defined(OPDOCK_BACKEND_CUDA)
#include <opdock/sdk/cuda/pointwise_kernel.h>
#else
#include <opdock/sdk/cpu/pointwise_kernel.h>
#endif

OPDOCK_SDK_BEGIN

namespace detail {

template <class Loss>
struct PointwiseKernels {
  template <class T>
  using Forward = PointwiseKernel<Loss, T, false>;
  template <class T>
  using Backward = PointwiseKernel<Loss, T, true>;
};

}  // namespace detail

/// `Loss` has a PointwiseForm kForm, and a static function template at() that returns a Point.
template <class Loss>
consteval std::array<KernelEntry, 4> pointwise_kernels(const char* op) {
  const auto forward = detail::kernel_entries<detail::PointwiseKernels<Loss>::template Forward>(op, false);
  const auto backward = detail::kernel_entries<detail::PointwiseKernels<Loss>::template Backward>(op, true);
  return {forward[0], forward[1], backward[0], backward[1]};
}

OPDOCK_SDK_END

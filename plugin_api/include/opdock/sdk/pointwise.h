// Makes a pointwise loss's SIMD, threaded and CUDA kernels from its formula. pointwise_schema.h makes its schema.
#pragma once

#if defined(OPDOCK_BACKEND_CUDA)
#include <opdock/sdk/cuda/pointwise_kernel.h>
#else
#include <opdock/sdk/cpu/pointwise_kernel.h>
#endif

OPDOCK_SDK_BEGIN

/// The kernels of `op`, of its gradient and of its second derivative. `Loss` has a static function template: value(),
/// which returns the loss, or at(), which returns a Point. Its arguments are the schema's inputs, then its attributes.
template <class Loss>
consteval auto pointwise_kernels(const char* op) {
  if constexpr (detail::DeclaresForm<Loss>) {
    return detail::kernel_entries_of_orders<detail::PointwiseKernel, Loss, 0, 1>(op);
  } else {
    return detail::kernel_entries_of_orders<detail::PointwiseKernel, Loss, 0, 1, 2>(op);
  }
}

OPDOCK_SDK_END

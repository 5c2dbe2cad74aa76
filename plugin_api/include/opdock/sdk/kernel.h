// Starts a kernel source. opdock_add_plugin() compiles such a file once for each backend: an instruction set, or CUDA.
//
// Put #includes first, and all else between OPDOCK_KERNELS_BEGIN and OPDOCK_KERNELS_END. Only that code may use the
// instruction set, and it gets a namespace of its own, so the linker cannot merge AVX code into the baseline.
#pragma once

#include <opdock/sdk/call.h>
#include <opdock/sdk/kernel_list.h>

#if defined(OPDOCK_BACKEND_CUDA)
#include <cuda_runtime.h>
#define OPDOCK_SDK_NAMESPACE opdock::sdk::cuda
#define OPDOCK_TARGET_BEGIN
#define OPDOCK_TARGET_END
#define OPDOCK_KERNEL_INLINE __device__ __forceinline__
#define OPDOCK_INLINE_LAMBDA
#else
#if defined(OPDOCK_BACKEND_AVX512)
#define HWY_BASELINE_TARGETS HWY_AVX3
#elif defined(OPDOCK_BACKEND_AVX2)
#define HWY_BASELINE_TARGETS HWY_AVX2
#elif defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_SSSE3
#endif
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
// Highway's assertions call into its library, which a plugin does not link.
#ifndef HWY_IS_DEBUG_BUILD
#define HWY_IS_DEBUG_BUILD 0
#endif
#include <hwy/highway.h>
#define OPDOCK_SDK_NAMESPACE opdock::sdk::HWY_NAMESPACE
#define OPDOCK_TARGET_BEGIN HWY_BEFORE_NAMESPACE();
#define OPDOCK_TARGET_END HWY_AFTER_NAMESPACE();
#define OPDOCK_KERNEL_INLINE HWY_INLINE
#define OPDOCK_INLINE_LAMBDA __attribute__((always_inline))
#endif

/// Starts a formula, or a function that one calls. nvcc compiles only marked functions for a GPU.
#define OPDOCK_FORMULA OPDOCK_KERNEL_INLINE static constexpr

// The SDK's own headers use OPDOCK_SDK_BEGIN. A plugin's code is one namespace further in, so that its names hide
// any that the SDK gains later. The target's pragmas come last, because GCC 16 drops what follows them in a macro.
#define OPDOCK_SDK_BEGIN           \
  namespace OPDOCK_SDK_NAMESPACE { \
  OPDOCK_TARGET_BEGIN
#define OPDOCK_SDK_END \
  }                    \
  OPDOCK_TARGET_END
#define OPDOCK_KERNELS_BEGIN               \
  namespace OPDOCK_SDK_NAMESPACE::plugin { \
  OPDOCK_TARGET_BEGIN
#define OPDOCK_KERNELS_END OPDOCK_SDK_END

OPDOCK_SDK_BEGIN

#if defined(OPDOCK_BACKEND_CUDA)
inline constexpr opdock_device kDevice = OPDOCK_CUDA;
#else
inline constexpr opdock_device kDevice = OPDOCK_CPU;
#endif

#if defined(OPDOCK_BACKEND_AVX512)
inline constexpr opdock_isa kIsa = OPDOCK_ISA_AVX512;
#elif defined(OPDOCK_BACKEND_AVX2)
inline constexpr opdock_isa kIsa = OPDOCK_ISA_AVX2;
#else
inline constexpr opdock_isa kIsa = OPDOCK_ISA_BASELINE;
#endif

namespace detail {

using namespace sdk::detail;

template <class Kernel>
opdock_status size_workspace(const opdock_call* raw, uint64_t* bytes) {
  return guarded(raw->error, [&] {
    const Call call(*raw);
    Arena arena;
    const Kernel kernel(call, arena);
    *bytes = arena.used();
    return OPDOCK_OK;
  });
}

template <class Kernel>
opdock_status run_kernel(const opdock_call* raw) {
  return guarded(raw->error, [&] {
    try {
      const Call call(*raw);
      Arena arena = call.workspace();
      Kernel(call, arena).run();
      return OPDOCK_OK;
    } catch (const Fault& fault) {
      *raw->fault = {raw->fault->struct_size, 0, 1, fault.input, fault.position, fault.value, fault.limit, fault.rule};
      return OPDOCK_BAD_DATA;
    }
  });
}

template <template <class> class Kernel>
constexpr std::array<KernelEntry, 2> kernel_entries(const char* op, int order) {
  using Single = Kernel<float>;
  using Double = Kernel<double>;
  return {{{op, order > 0, kComputedIn<float>, kDevice, kIsa, size_workspace<Single>, run_kernel<Single>, order > 1},
           {op, order > 0, kComputedIn<double>, kDevice, kIsa, size_workspace<Double>, run_kernel<Double>, order > 1}}};
}

/// For a kernel that is a template of a formula, T, and the order of the derivative.
template <template <class, class, int> class Kernel, class Formula, int kOrder>
struct OfOrder {
  template <class T>
  using In = Kernel<Formula, T, kOrder>;
};

template <template <class, class, int> class Kernel, class Formula, int... kOrder>
constexpr auto kernel_entries_of_orders(const char* op) {
  const std::array<KernelEntry, 2> pairs[] = {
      kernel_entries<OfOrder<Kernel, Formula, kOrder>::template In>(op, kOrder)...};
  std::array<KernelEntry, 2 * sizeof...(kOrder)> all{};
  for (size_t at = 0; at < all.size(); ++at) all[at] = pairs[at / 2][at % 2];
  return all;
}

}  // namespace detail

// A kernel is a class. Its constructor takes (const Call&, Arena&), reads shapes and attributes, and takes its
// scratch arrays; it touches no data, because it also runs alone to size the workspace. Its run() does the work.

/// Kernel<float> and Kernel<double>, for `op`. The first also gets float16 and bfloat16, if the op takes them.
/// consteval keeps this instruction set out of the library's initialisers.
template <template <class> class Kernel>
consteval std::array<KernelEntry, 2> kernels(const char* op) {
  return detail::kernel_entries<Kernel>(op, 0);
}

/// The same, for the gradient op of `op`.
template <template <class> class Kernel>
consteval std::array<KernelEntry, 2> gradient_kernels(const char* op) {
  return detail::kernel_entries<Kernel>(op, 1);
}

/// The same, for the gradient op of that gradient op. <opdock/ext/second_derivative.h> names its ports.
template <template <class> class Kernel>
consteval std::array<KernelEntry, 2> second_derivative_kernels(const char* op) {
  return detail::kernel_entries<Kernel>(op, 2);
}

OPDOCK_SDK_END

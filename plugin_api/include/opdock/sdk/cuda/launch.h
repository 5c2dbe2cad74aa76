// The one way to launch a CUDA kernel, which nvcc and the test harness share.
#pragma once

#include <opdock/sdk/cuda/status.h>
#include <opdock/sdk/kernel.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(__CUDACC__)
#define OPDOCK_PRAGMA(text) _Pragma(#text)
#define OPDOCK_UNROLL _Pragma("unroll")
#define OPDOCK_UNROLL_BY(count) OPDOCK_PRAGMA(unroll count)
#else
#define OPDOCK_UNROLL
#define OPDOCK_UNROLL_BY(count)
#endif

OPDOCK_SDK_BEGIN

inline void check(cudaError_t status) {
  if (status != cudaSuccess) fail("CUDA failed: ", detail::explain(status));
}

/// The most dynamic shared memory that a block may ask for. A T4 has only 64 KiB, its static shared memory included.
inline constexpr int kMostSharedBytes = 96 * 1024;

struct Grid {
  int64_t blocks;
  int threads;
  int64_t shared_bytes = 0;
};

namespace detail {

template <class Kernel>
void allow_shared_memory(Kernel* kernel) {
  int device = 0;
  int most = 0;
  cudaFuncAttributes attributes{};
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  check(cudaFuncGetAttributes(&attributes, kernel));
  const int left = most - static_cast<int>(attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, lesser(left, kMostSharedBytes)));
}

}  // namespace detail

// Lists a kernel for the plugin's prepare hook. Left to the first launch, loading its module could synchronise.
template <auto kKernel>
struct Preload {
  Preload() {
    detail::kernel_list().cuda_preloads.push_back([] { detail::allow_shared_memory(kKernel); });
  }
  static const Preload kListed;
};
template <auto kKernel>
const Preload<kKernel> Preload<kKernel>::kListed;

template <class... Parameters>
void launch_with(void (*kernel)(Parameters...), cudaStream_t stream, Grid grid,
                 std::type_identity_t<Parameters>... arguments) {
  void* pointers[] = {&arguments...};
  const cudaError_t status = cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(grid.blocks)), dim3(grid.threads),
                                              pointers, static_cast<size_t>(grid.shared_bytes), stream);
  if (status == cudaSuccess) return;
  fail("CUDA refused blocks of ", grid.threads, " threads and ", grid.shared_bytes,
       " bytes of shared memory: ", detail::explain(status));
}

/// Queues the kernel on the call's stream. A grid of no blocks does nothing.
template <auto kKernel, class... Arguments>
void launch(const Call& call, Grid grid, const Arguments&... arguments) {
  static_cast<void>(&Preload<kKernel>::kListed);
  if (grid.blocks > INT32_MAX) fail("it would need ", grid.blocks, " CUDA blocks, and the limit is ", INT32_MAX);
  if (grid.blocks > 0) launch_with(kKernel, static_cast<cudaStream_t>(call.stream()), grid, arguments...);
}

/// Queues the filling of `count` objects in device memory with one byte.
template <class T>
void fill_bytes(const Call& call, T* objects, int64_t count, int byte) {
  check(cudaMemsetAsync(objects, byte, count * sizeof(T), static_cast<cudaStream_t>(call.stream())));
}

/// The block's Grid::shared_bytes.
template <class T>
OPDOCK_KERNEL_INLINE T* shared_memory() {
#if defined(__CUDACC__)
  extern __shared__ __align__(16) unsigned char dynamic_shared_memory[];
  return reinterpret_cast<T*>(dynamic_shared_memory);
#else
  return static_cast<T*>(cuda_harness::dynamic_shared_memory());
#endif
}

OPDOCK_KERNEL_INLINE int64_t thread_in_grid() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
OPDOCK_KERNEL_INLINE int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }

inline constexpr int kBlockThreads = 256;
/// Fills the largest GPU a few times over. It is fixed, so that sums have the same order on every model.
inline constexpr int64_t kMostStridingBlocks = 2048;

/// For a kernel whose threads stride over `items`.
inline Grid striding_grid(int64_t items) {
  return {lesser(ceil_div(items, kBlockThreads), kMostStridingBlocks), kBlockThreads};
}

OPDOCK_SDK_END

// A stand-in for as much of CUDA as opdock uses, so that its kernels compile as C++ and run on a CPU.
// It shows their logic, and nothing about a GPU: not its memory model, its rounding or its speed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
#pragma GCC visibility push(default)

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Blocks run one at a time.
#define __shared__ static

struct dim3 {
  constexpr dim3(unsigned count = 1) : x(count) {}
  unsigned x;
};
extern dim3 threadIdx;
extern dim3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

#define CUDART_VERSION 13000

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorInvalidConfiguration,
  cudaErrorInvalidDevice,
  cudaErrorDevicesUnavailable,
  cudaErrorInvalidResourceHandle,
  cudaErrorLaunchOutOfResources,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion,
  cudaErrorStreamCaptureUnsupported,
  cudaErrorStreamCaptureInvalidated,
  cudaErrorUnknown
};
enum cudaMemcpyKind { cudaMemcpyDefault };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaDeviceAttr {
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor
};
struct cudaFuncAttributes {
  size_t sharedSizeBytes;
};
inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned long long cudaEnableDefault = 0;
enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed };
using cudaStream_t = struct CUstream_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
/// As from CUDA 12 on, it makes the device's context.
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaDriverGetVersion(int* version);
/// It knows cuCtxGetCurrent, cuCtxSetCurrent and cuDevicePrimaryCtxGetState.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags);
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMallocHost(void** memory, size_t bytes);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
/// Nothing that is queued runs before this, so a missing synchronisation shows.
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);

namespace cuda_harness {

/// What ptxas reported of a kernel, when nvcc compiled the same source.
struct CompiledKernel {
  void (*address)();
  const char* name;
  int architecture;
  int registers;
  int shared_bytes;
  int spilled_bytes;
};

/// Each plugin has its own, from ptxas_report.py. A build without nvcc has none.
[[gnu::weak, gnu::visibility("hidden")]] std::span<const CompiledKernel> compiled_kernels();

struct Kernel {
  void (*address)();
  std::span<const CompiledKernel> compiled;
};

template <class Function>
Kernel kernel_at(Function* function) {
  return {reinterpret_cast<void (*)()>(function),
          compiled_kernels ? compiled_kernels() : std::span<const CompiledKernel>()};
}

cudaError_t launch(Kernel kernel, std::function<void()> thread, dim3 blocks, dim3 threads, size_t shared_bytes,
                   cudaStream_t stream);
cudaError_t get_attributes(Kernel kernel, cudaFuncAttributes* attributes);
cudaError_t allow_shared_bytes(Kernel kernel, int bytes);
void* dynamic_shared_memory();

/// Waits for the warp, and returns the value that each of its lanes brought.
const uint64_t* exchange_in_warp(uint64_t value);

template <class T>
T from_lane(T value, unsigned lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, exchange_in_warp(bits) + lane % 32, sizeof value);
  return value;
}

}  // namespace cuda_harness

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const auto copies = [arguments]<size_t... Index>(std::index_sequence<Index...>) {
    return std::tuple(*static_cast<Parameters*>(arguments[Index])...);
  }
  (std::index_sequence_for<Parameters...>());
  return cuda_harness::launch(
      cuda_harness::kernel_at(kernel), [kernel, copies] { std::apply(kernel, copies); }, blocks, threads, shared_bytes,
      stream);
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel* kernel) {
  return cuda_harness::get_attributes(cuda_harness::kernel_at(kernel), attributes);
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute /*attribute*/, int bytes) {
  return cuda_harness::allow_shared_bytes(cuda_harness::kernel_at(kernel), bytes);
}

void __syncthreads();
inline void __syncwarp() { cuda_harness::exchange_in_warp(0); }
inline void __threadfence() {}
template <class T>
T __ldcg(const T* address) {
  return *address;
}
/// Only a thread that waits for another block sleeps. Blocks run one at a time, so this ends the process.
[[noreturn]] void __nanosleep(unsigned nanoseconds);

// Only whole warps are supported.
template <class T>
T __shfl_sync(unsigned /*mask*/, T value, int lane) {
  return cuda_harness::from_lane(value, lane);
}
template <class T>
T __shfl_xor_sync(unsigned /*mask*/, T value, int distance) {
  return cuda_harness::from_lane(value, threadIdx.x ^ distance);
}
inline unsigned __ballot_sync(unsigned /*mask*/, bool vote) {
  const uint64_t* votes = cuda_harness::exchange_in_warp(vote ? 1 : 0);
  unsigned ballot = 0;
  for (unsigned lane = 0; lane < 32; ++lane) ballot |= static_cast<unsigned>(votes[lane]) << lane;
  return ballot;
}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

// A thread yields only at a barrier, so these need nothing to be atomic.
template <class T>
T atomicExch(T* address, T value) {
  return std::exchange(*address, value);
}
template <class T>
T atomicCAS(T* address, T expected, T value) {
  return std::exchange(*address, *address == expected ? value : *address);
}
template <class T>
T atomicAdd(T* address, T value) {
  static_assert(std::is_integral_v<T>, "on a GPU, an atomic sum of floats would differ from run to run");
  return std::exchange(*address, *address + value);
}

#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)

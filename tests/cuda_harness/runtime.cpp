// The stand-in's memory, streams and graphs.
#include <cuda_runtime.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "block.h"

struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::vector<std::function<void()>> queued;
  CUgraph_st* capturing = nullptr;
};

namespace {

constexpr size_t kDeviceBytes = size_t{4} << 30;
constexpr size_t kDefaultSharedBytes = 48 << 10;

struct Machine {
  std::mutex mutex;
  std::map<const char*, size_t, std::greater<>> allocations;
  size_t allocated_bytes = 0;
  std::map<const void*, size_t> allowed_shared_bytes;
  std::atomic<size_t> launches = 0;
};

Machine& machine() {
  static Machine the_machine;
  return the_machine;
}

bool is_on_device(const void* address, size_t bytes) {
  const std::lock_guard lock(machine().mutex);
  const auto* const start = static_cast<const char*>(address);
  const auto below = machine().allocations.lower_bound(start);
  return below != machine().allocations.end() && start + bytes <= below->first + below->second;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!stream) return cudaErrorInvalidValue;  // The default stream would synchronise with every other.
  (stream->capturing ? stream->capturing->nodes : stream->queued).push_back(std::move(work));
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t error) {
  constexpr const char* kTexts[] = {"no error", "invalid argument", "out of memory", "no driver",
                                    "invalid configuration argument"};
  return kTexts[error];
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidValue; }

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const std::lock_guard lock(machine().mutex);
  if (bytes > kDeviceBytes - machine().allocated_bytes || posix_memalign(memory, 256, bytes) != 0)
    return cudaErrorMemoryAllocation;
  std::memset(*memory, 0xFF, bytes);  // NaN, or -1: whatever reads it before writing it goes wrong.
  machine().allocations[static_cast<char*>(*memory)] = bytes;
  machine().allocated_bytes += bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(machine().mutex);
  const auto allocation = machine().allocations.extract(static_cast<char*>(memory));
  if (!allocation) return cudaErrorInvalidValue;
  machine().allocated_bytes -= allocation.mapped();
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return posix_memalign(memory, 256, bytes) == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::lock_guard lock(machine().mutex);
  *total = kDeviceBytes;
  *free = kDeviceBytes - machine().allocated_bytes;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (stream->capturing) return cudaErrorInvalidValue;
  for (const std::function<void()>& work : std::exchange(stream->queued, {})) work();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  if (!is_on_device(to, bytes) && !is_on_device(from, bytes)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  if (!is_on_device(to, bytes)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memset(to, byte, bytes); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream->capturing) return cudaErrorInvalidValue;
  stream->capturing = new CUgraph_st;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(stream->capturing, nullptr);
  return *graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return enqueue(stream, [nodes = executable->nodes] {
    for (const std::function<void()>& node : nodes) node();
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

namespace cuda_harness {

cudaError_t launch(const void* kernel, std::function<void()> thread, dim3 blocks, dim3 threads, size_t shared_bytes,
                   cudaStream_t stream) {
  if (blocks.x == 0 || threads.x == 0 || threads.x > 1024 || threads.x % 32 != 0) return cudaErrorInvalidConfiguration;
  {
    const std::lock_guard lock(machine().mutex);
    if (shared_bytes > std::max(kDefaultSharedBytes, machine().allowed_shared_bytes[kernel]))
      return cudaErrorInvalidValue;
  }
  ++machine().launches;
  return enqueue(stream, [=, thread = std::move(thread)] { run_grid(thread, blocks, threads, shared_bytes); });
}

cudaError_t allow_shared_bytes(const void* kernel, int bytes) {
  const std::lock_guard lock(machine().mutex);
  machine().allowed_shared_bytes[kernel] = bytes;
  return cudaSuccess;
}

size_t launch_count() { return machine().launches; }

}  // namespace cuda_harness

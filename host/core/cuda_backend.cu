#include <cuda_runtime.h>
#include <opdock/error.h>
#include <opdock/sdk/cuda/status.h>
#include <opdock/sdk/elements.h>

#include <string>

#include "core/backend.h"
#include "core/file.h"

namespace opdock {
namespace {

using sdk::detail::explain;

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  throw Error(status == cudaErrorMemoryAllocation ? ErrorKind::out_of_memory : ErrorKind::device_failure,
              "CUDA failed while " + std::string(doing) + ": " + explain(status));
}

template <class... Parameters>
struct DriverFunction {
  int (*call)(Parameters...) = nullptr;

  explicit DriverFunction(const char* name) {
    auto** const found = reinterpret_cast<void**>(&call);
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion(name, found, 12000, cudaEnableDefault), "opening the driver");
#else
    check(cudaGetDriverEntryPoint(name, found, cudaEnableDefault), "opening the driver");
#endif
    if (!call) throw Error(ErrorKind::device_failure, std::string("the NVIDIA driver has no ") + name);
  }
};

// cudaSetDevice makes a context, which takes hundreds of megabytes. Only the driver can say whether there is one.
struct Driver {
  DriverFunction<void**> get_context{"cuCtxGetCurrent"};
  DriverFunction<void*> set_context{"cuCtxSetCurrent"};
  DriverFunction<int, unsigned*, int*> get_state{"cuDevicePrimaryCtxGetState"};

  bool has_context(int index) const {
    unsigned flags = 0;
    int active = 0;
    return get_state.call(index, &flags, &active) == 0 && active != 0;
  }
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

int current_index() {
  int index = 0;
  check(cudaGetDevice(&index), "asking for the current device");
  return index;
}

/// Frees the handle on the device that is current now. On any other, the call could make a context there.
template <class T>
std::shared_ptr<T> owned(T* handle, cudaError_t (*release)(T*)) {
  return {handle, [release, device = Device{DeviceKind::cuda, current_index()}](T* held) {
            try {
              const DeviceScope scope(device);
              release(held);
            } catch (const Error&) {
              // The device is gone, as it is while the process exits, and the handle has gone with it.
            }
          }};
}

template <class T>
__global__ void add_elements(sdk::Floats<T> a, sdk::Floats<T> b, sdk::Floats<T> sum, int64_t count) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count; at += stride)
    sum.set(at, a[at] + b[at]);
}

class CudaQueue final : public Queue {
 public:
  CudaQueue() {
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "making a stream");
    owner_ = owned(stream_, cudaStreamDestroy);
  }
  explicit CudaQueue(cudaStream_t borrowed) : stream_(borrowed) {}

  void* stream() const override { return stream_; }
  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  }
  void zero(void* to, size_t bytes) override {
    if (bytes > 0) check(cudaMemsetAsync(to, 0, bytes, stream_), "clearing");
  }
  void add(DType dtype, const void* a, const void* b, void* sum, int64_t count) override {
    if (count == 0) return;
    dtype == DType::float64 ? add_as<double>(dtype, a, b, sum, count) : add_as<float>(dtype, a, b, sum, count);
  }
  void wait() override { check(cudaStreamSynchronize(stream_), "running"); }

  std::function<void()> record(const std::function<void()>& work) override {
    // Relaxed, because a reload on another thread may allocate meanwhile.
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), "starting a graph");
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    cudaGraph_t captured = nullptr;
    const cudaError_t ending = cudaStreamEndCapture(stream_, &captured);
    const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> graph(captured, cudaGraphDestroy);
    // Another thread can spoil a capture, by waiting for the whole device. The work itself is still good.
    if (ending == cudaErrorStreamCaptureInvalidated) return work;
    if (failure) std::rethrow_exception(failure);
    check(ending, "capturing a graph");
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiateWithFlags(&made, graph.get(), 0), "making a graph");
    return [executable = owned(made, cudaGraphExecDestroy), stream = stream_] {
      check(cudaGraphLaunch(executable.get(), stream), "launching a graph");
    };
  }

 private:
  template <class T>
  void add_as(DType dtype, const void* a, const void* b, void* sum, int64_t count) {
    constexpr int kThreads = 256;
    constexpr int64_t kMostBlocks = 4096;
    const auto stored = static_cast<sdk::DType>(dtype);
    sdk::Floats<T> arrays[] = {{const_cast<void*>(a), stored}, {const_cast<void*>(b), stored}, {sum, stored}};
    void* arguments[] = {&arrays[0], &arrays[1], &arrays[2], &count};
    const dim3 blocks(static_cast<unsigned>(sdk::lesser(sdk::ceil_div(count, kThreads), kMostBlocks)));
    check(cudaLaunchKernel(add_elements<T>, blocks, dim3(kThreads), arguments, 0, stream_), "adding gradients");
  }

  cudaStream_t stream_ = nullptr;
  std::shared_ptr<CUstream_st> owner_;
};

class CudaBackend final : public Backend {
 public:
  std::string why_unavailable(int index) const override {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) return explain(status);
    return index < count ? "" : "this machine has " + std::to_string(count) + " GPUs";
  }

  int selected() const override { return current_index(); }

  Selection select(int index) const override {
    Selection outer{.index = current_index()};
    driver().get_context.call(&outer.context);
    if (outer.context && outer.index == index) return outer;
    if (const cudaError_t status = cudaSetDevice(index); status != cudaSuccess) {
      const std::string message =
          "the device " + Device{DeviceKind::cuda, index}.name() + " cannot be used: " + explain(status);
      if (status == cudaErrorDevicesUnavailable) throw DeviceBusy(message);
      throw Error(ErrorKind::device_failure, message);
    }
    // To every CUDA runtime in the process, a thread with no context is on GPU 0 already.
    outer.changed = index != 0 || outer.index != 0;
    return outer;
  }

  void restore(const Selection& outer) const noexcept override {
    if (!outer.changed) return;
    if (driver().has_context(outer.index)) cudaSetDevice(outer.index);
    driver().set_context.call(outer.context);
  }

  std::shared_ptr<void> allocate(size_t bytes) const override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), "allocating " + text_of_bytes(bytes));
    return owned(memory, cudaFree);
  }

  std::shared_ptr<void> allocate_pinned(size_t bytes) const override {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, std::max<size_t>(bytes, 1)), "pinning " + text_of_bytes(bytes));
    return owned(memory, cudaFreeHost);
  }

  std::unique_ptr<Queue> make_queue() const override { return std::make_unique<CudaQueue>(); }
  std::unique_ptr<Queue> borrow_queue(void* stream) const override {
    return std::make_unique<CudaQueue>(static_cast<cudaStream_t>(stream));
  }
};

}  // namespace

const Backend* cuda_backend() {
  static const CudaBackend backend;
  return &backend;
}

}  // namespace opdock

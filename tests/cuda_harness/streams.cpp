#include "streams.h"

#include <memory>
#include <vector>

#include "allocations.h"
#include "counts.h"
#include "devices.h"

struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
  bool spoilt = false;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  int device;
  std::vector<std::function<void()>> queued{};
  std::unique_ptr<CUgraph_st> capturing{};
};

namespace cuda_harness {
namespace {

thread_local CUgraph_st* captured_here = nullptr;

cudaError_t spoil(CUgraph_st& graph) {
  graph.spoilt = true;
  return cudaErrorStreamCaptureUnsupported;
}

cudaError_t check_stream(cudaStream_t stream) {
  if (const cudaError_t refusal = enter()) return refusal;
  return stream && stream->device == current_device() ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

}  // namespace

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (const cudaError_t refusal = check_stream(stream)) return refusal;
  (stream->capturing ? stream->capturing->nodes : stream->queued).push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t enter_outside_capture() { return captured_here ? spoil(*captured_here) : enter(); }

}  // namespace cuda_harness

using namespace cuda_harness;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  if (const cudaError_t refusal = enter()) return refusal;
  *stream = new CUstream_st{current_device()};
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t refusal = check_stream(stream)) return refusal;
  if (stream->capturing) return spoil(*stream->capturing);
  if (const cudaError_t refusal = enter_outside_capture()) return refusal;
  for (const std::function<void()>& work : std::exchange(stream->queued, {})) work();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const cudaError_t status = cudaStreamSynchronize(stream);
  delete stream;
  return status;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  const Place target = place_of(to, bytes);
  const Place source = place_of(from, bytes);
  if (target != Place::device && source != Place::device) return cudaErrorInvalidValue;
  count(&Counts::copies);
  if (target == Place::pageable || source == Place::pageable) count(&Counts::pageable_copies);
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  if (place_of(to, bytes) != Place::device) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memset(to, byte, bytes); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (const cudaError_t refusal = check_stream(stream)) return refusal;
  if (stream->capturing) return cudaErrorInvalidValue;
  stream->capturing = std::make_unique<CUgraph_st>();
  captured_here = stream->capturing.get();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  captured_here = nullptr;
  std::unique_ptr<CUgraph_st> captured = std::move(stream->capturing);
  if (!captured) return cudaErrorInvalidValue;
  if (captured->spoilt) return cudaErrorStreamCaptureInvalidated;
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  count_graph(graph->nodes.size());
  return enter();
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  count(&Counts::graph_launches);
  return enqueue(stream, [nodes = executable->nodes] {
    for (const std::function<void()>& node : nodes) node();
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return enter();
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return enter();
}

#include "kernel.h"

#include <opdock/wording.h>

namespace opdock::onnxruntime {
namespace {

/// The session's threads, for one run. ONNX Runtime does not say how many they are, so each core has a worker.
class SessionThreads final : public Executor {
 public:
  SessionThreads(Api api, const OrtKernelContext* context) : api_(api), context_(context) {}

  int size() const override { return every_core()->size(); }

  void parallel_for(int64_t count, Task task, void* context) noexcept override {
    SharedLoop loop(count, task, context);
    if (count > 1 && size() > 1) {
      const auto work = [](void* shared, size_t /*index*/) { static_cast<SharedLoop*>(shared)->work(); };
      api_.ReleaseStatus(api_.KernelContext_ParallelFor(context_, work, std::min<int64_t>(count, size()), 0, &loop));
    }
    loop.work();
  }

 private:
  Api api_;
  const OrtKernelContext* context_;
};

/// Memory from the session's allocator, which goes back when the run ends.
class Scratch {
 public:
  Scratch(Api api, const OrtKernelContext* context, const OrtMemoryInfo* place)
      : api_(api), context_(context), place_(place) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    for (void* block : blocks_) api_.ReleaseStatus(api_.AllocatorFree(allocator_, block));
    if (allocator_) api_.ReleaseAllocator(allocator_);
  }

  void* take(size_t bytes) {
    if (bytes == 0) return nullptr;
    if (!allocator_) check(api_, api_.KernelContext_GetAllocator(context_, place_, &allocator_));
    size_t room = bytes + kWorkspaceAlignment;
    check(api_, api_.AllocatorAlloc(allocator_, room, &blocks_.emplace_back()));
    void* start = blocks_.back();
    if (!start) throw Error(ErrorKind::out_of_memory, "ONNX Runtime has no " + std::to_string(room) + " bytes for it");
    return std::align(kWorkspaceAlignment, bytes, start, room);
  }

 private:
  Api api_;
  const OrtKernelContext* context_;
  const OrtMemoryInfo* place_;
  OrtAllocator* allocator_ = nullptr;
  std::vector<void*> blocks_;
};

std::vector<bool> wired_outputs(Api api, const OrtKernelInfo* node, const OpSchema& op) {
  size_t count = 0;
  check(api, api.KernelInfo_GetOutputCount(node, &count));
  if (count > op.outputs.size())
    throw Error("it has " + std::to_string(op.outputs.size()) + " outputs, but the node has " + std::to_string(count));
  std::vector<bool> is_wired(count);
  for (size_t port = 0; port < count; ++port) {
    const auto read = [&](char* name, size_t* size) { return api.KernelInfo_GetOutputName(node, port, name, size); };
    is_wired[port] = !read_sized<std::string>(api, read).empty();
  }
  return is_wired;
}

std::vector<std::string> names_where(const std::vector<bool>& is_wired, const OpSchema& op) {
  std::vector<std::string> names;
  for (size_t port = 0; port < is_wired.size(); ++port) {
    if (is_wired[port]) names.push_back(op.outputs[port].name);
  }
  return names;
}

void* data_of(Api api, const OrtValue* value) {
  void* data = nullptr;
  check(api, api.GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  return data;
}

void* output_memory(Api api, OrtKernelContext* context, size_t port, const TensorType& type) {
  OrtValue* value = nullptr;
  check(api, api.KernelContext_GetOutput(context, port, type.shape.data(), type.shape.size(), &value));
  const DType expected = type_of(api, value).dtype;
  if (expected == type.dtype) return data_of(api, value);
  throw Error("it is " + std::string(name_of(type.dtype)) + ", but ONNX Runtime expects " +
              std::string(name_of(expected)) + "; give all floating inputs one dtype");
}

}  // namespace

Kernel::Kernel(Api api, const OrtKernelInfo* node, LiveOp op, DeviceKind device)
    : api_(api),
      op_(std::move(op)),
      device_(device),
      wires_output_(wired_outputs(api, node, op_.pin().schema())),
      site_(NodeAttributes(api, node).for_op(op_.pin().schema()), names_where(wires_output_, op_.pin().schema())) {}

void Kernel::compute(OrtKernelContext* context) {
  const Op op = op_.pin();
  within(op.title(), [&] { compute(op, context); });
}

void Kernel::compute(const Op& op, OrtKernelContext* context) {
  const OpSchema& schema = op.schema();
  size_t count = 0;
  check(api_, api_.KernelContext_GetInputCount(context, &count));
  if (count > schema.inputs.size())
    throw Error("it has " + std::to_string(schema.inputs.size()) + " inputs, but the node has " +
                std::to_string(count));
  std::vector<TensorType> types(count);
  std::vector<std::optional<TypeView>> views(count);
  std::vector<void*> inputs(count);
  const OrtMemoryInfo* place = nullptr;
  for (size_t port = 0; port < count; ++port) {
    const OrtValue* value = nullptr;
    check(api_, api_.KernelContext_GetInput(context, port, &value));
    if (!value) continue;
    types[port] = within(schema.inputs[port].name, [&] { return type_of(api_, value); });
    views[port] = {types[port].dtype, types[port].shape};
    inputs[port] = data_of(api_, value);
    if (!place) check(api_, api_.GetTensorMemoryInfo(value, &place));
  }

  Device device{device_};
  void* stream = nullptr;
  if (!device.is_cpu()) {
    check(api_, api_.MemoryInfoGetId(place, &device.index));
    check(api_, api_.KernelContext_GetGPUComputeStream(context, &stream));
  }
  const auto call = site_.bind(op, views, {.device = device, .executor = every_core()});

  Scratch scratch(api_, context, place);
  std::vector<void*> outputs(schema.outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    const std::optional<TensorType>& type = call->output_types()[port];
    if (!type) continue;
    outputs[port] = port < wires_output_.size() && wires_output_[port]
                        ? within(schema.outputs[port].name, [&] { return output_memory(api_, context, port, *type); })
                        : scratch.take(type->bytes());
  }
  SessionThreads threads(api_, context);
  site_.run_and_wait(*call, {inputs, outputs, scratch.take(call->workspace_size()), stream, nullptr, &threads});
}

}  // namespace opdock::onnxruntime

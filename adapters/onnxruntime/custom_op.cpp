#include "custom_op.h"

#include <opdock/wording.h>

#include "kernel.h"
#include "shape_inference.h"

namespace opdock::onnxruntime {
namespace {

// ONNX Runtime must know it before it sees a shape. The kernel refuses a call for which this is wrong.
DType usual_dtype(const PortSchema& output, DType of_first_input) {
  for (const DType dtype : {of_first_input, DType::float32, DType::int64}) {
    if (output.takes(dtype)) return dtype;
  }
  return output.dtypes.front();
}

}  // namespace

CustomOp::CustomOp(Api api, std::string_view release, Registry& registry, std::shared_ptr<const OpSchema> schema,
                   DeviceKind device, DType dtype)
    : OrtCustomOp{},
      api_(api),
      registry_(registry),
      schema_(std::move(schema)),
      device_(device),
      dtype_(dtype),
      inferable_outputs_(inferable_outputs(*schema_, release)) {
  version = kApiVersion;
  GetName = [](const OrtCustomOp* op) { return of(op).schema_->name.c_str(); };
  GetExecutionProviderType = [](const OrtCustomOp* op) {
    return of(op).device_ == DeviceKind::cuda ? "CUDAExecutionProvider" : "CPUExecutionProvider";
  };
  describe_ports();

  CreateKernelV2 = [](const OrtCustomOp* table, const OrtApi* /*api*/, const OrtKernelInfo* node, void** kernel) {
    const CustomOp& op = of(table);
    return status_of(op.api_, [&] {
      const LiveOp live = op.registry_.live_op(op.schema_->name, NodeAttributes(op.api_, node).version());
      *kernel = within(live.pin().title(), [&] { return new Kernel(op.api_, node, live, op.device_); });
    });
  };
  KernelComputeV2 = [](void* made, OrtKernelContext* context) {
    Kernel& kernel = *static_cast<Kernel*>(made);
    return status_of(kernel.api(), [&] { kernel.compute(context); });
  };
  KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };

  if (inferable_outputs_ == 0) return;
  InferOutputShapeFn = [](const OrtCustomOp* table, OrtShapeInferContext* context) -> OrtStatus* {
    const CustomOp& op = of(table);
    op.api_.ReleaseStatus(status_of(op.api_, [&] {
      infer_shapes(op.api_, op.registry_.op(op.schema_->name, NodeAttributes(op.api_, context).version()), context,
                   op.inferable_outputs_);
    }));
    return nullptr;
  };
}

void CustomOp::describe_ports() {
  GetInputTypeCount = [](const OrtCustomOp* op) { return of(op).schema_->inputs.size(); };
  GetOutputTypeCount = [](const OrtCustomOp* op) { return of(op).schema_->outputs.size(); };
  GetInputType = [](const OrtCustomOp* op, size_t port) {
    return port == 0 ? element_type_of(of(op).dtype_) : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  };
  GetOutputType = [](const OrtCustomOp* op, size_t port) {
    return element_type_of(usual_dtype(of(op).schema_->outputs[port], of(op).dtype_));
  };
  GetInputCharacteristic = [](const OrtCustomOp* /*op*/, size_t port) {
    return port == 0 ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
  };
  GetOutputCharacteristic = [](const OrtCustomOp* /*op*/, size_t /*port*/) { return INPUT_OUTPUT_OPTIONAL; };
  GetInputMemoryType = [](const OrtCustomOp* /*op*/, size_t /*port*/) { return OrtMemTypeDefault; };
}

}  // namespace opdock::onnxruntime

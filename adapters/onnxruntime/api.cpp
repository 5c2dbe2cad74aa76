#include "api.h"

namespace opdock::onnxruntime {

std::string message_of(Api api, OrtStatus* status) {
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owned(status, api.ReleaseStatus);
  return status ? api.GetErrorMessage(status) : "";
}

void check(Api api, OrtStatus* status) {
  if (status) throw Error(message_of(api, status));
}

ONNXTensorElementDataType element_type_of(DType dtype) {
  switch (dtype) {
    case DType::float32: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    case DType::float64: return ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE;
    case DType::float16: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
    case DType::bfloat16: return ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16;
    case DType::int32: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
    case DType::int64: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
    case DType::boolean: break;
  }
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL;
}

TensorType type_of(Api api, const OrtTensorTypeAndShapeInfo* info) {
  ONNXTensorElementDataType element{};
  size_t rank = 0;
  check(api, api.GetTensorElementType(info, &element));
  check(api, api.GetDimensionsCount(info, &rank));
  const auto* const dtype = std::ranges::find(kDTypes, element, element_type_of);
  if (dtype == std::end(kDTypes)) {
    throw Error("it has ONNX's element type " + std::to_string(element) +
                "; cast it to a floating type, int32, int64 or bool");
  }
  TensorType type{*dtype, Shape(rank)};
  check(api, api.GetDimensions(info, type.shape.data(), rank));
  return type;
}

TensorType type_of(Api api, const OrtValue* value) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  check(api, api.GetTensorTypeAndShape(value, &info));
  return type_of(api, TensorInfo(info, api.ReleaseTensorTypeAndShapeInfo).get());
}

}  // namespace opdock::onnxruntime

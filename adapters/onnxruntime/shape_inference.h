// Tells ONNX Runtime a node's output shapes, with the names of their axes, while it loads a model.
#pragma once

#include <opdock/op.h>

#include "api.h"

namespace opdock::onnxruntime {

/// Before 1.24, ONNX Runtime crashes on a node that has shape inference and leaves out an input before its last.
bool may_infer_shapes(const OpSchema& op, std::string_view release);

/// ONNX Runtime ignores what it throws, so the kernel checks the call again.
void infer_shapes(Api api, const Op& op, const OrtShapeInferContext* context);

}  // namespace opdock::onnxruntime

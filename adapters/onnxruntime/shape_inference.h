// Tells ONNX Runtime a node's output shapes, with the names of their axes, while it loads a model.
#pragma once

#include <opdock/op.h>

#include "api.h"

namespace opdock::onnxruntime {

/// How many of the op's first outputs that release of ONNX Runtime can safely be told about.
size_t inferable_outputs(const OpSchema& op, std::string_view release);

/// ONNX Runtime ignores what it throws, so the kernel checks the call again.
void infer_shapes(Api api, const Op& op, const OrtShapeInferContext* context, size_t output_count);

}  // namespace opdock::onnxruntime

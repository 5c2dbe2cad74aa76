// An op as ONNX Runtime registers it: once for each device, and each dtype of its first input.
#pragma once

#include <opdock/registry.h>

#include "api.h"

namespace opdock::onnxruntime {

class CustomOp : public OrtCustomOp {
 public:
  /// `schema` is of the op's newest version. A node may ask for an older one, so only the kernel insists on a port.
  CustomOp(Api api, std::string_view release, Registry& registry, std::shared_ptr<const OpSchema> schema,
           DeviceKind device, DType dtype);

 private:
  static const CustomOp& of(const OrtCustomOp* table) { return *static_cast<const CustomOp*>(table); }
  void describe_ports();

  Api api_;
  Registry& registry_;
  std::shared_ptr<const OpSchema> schema_;
  DeviceKind device_;
  DType dtype_;
  size_t inferable_outputs_;
};

}  // namespace opdock::onnxruntime

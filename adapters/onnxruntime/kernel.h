// One node of a session.
#pragma once

#include <opdock/call_site.h>
#include <opdock/registry.h>

#include "attributes.h"

namespace opdock::onnxruntime {

/// Any threads may run it at once.
class Kernel {
 public:
  Kernel(Api api, const OrtKernelInfo* node, LiveOp op, DeviceKind device);

  Api api() const { return api_; }
  void compute(OrtKernelContext* context);

 private:
  void compute(const Op& op, OrtKernelContext* context);

  Api api_;
  LiveOp op_;
  DeviceKind device_;
  std::vector<bool> wires_output_;  // For each of the op's outputs.
  CallSite site_;
};

}  // namespace opdock::onnxruntime

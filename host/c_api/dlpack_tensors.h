// Between DLPack's tensors and the host's types.
#pragma once

#include <opdock/bound_call.h>
#include <opdock/opdock.h>

namespace opdock::c_api {

/// It borrows the shape.
struct TensorView {
  TypeView type;
  Device device;
  void* data = nullptr;
};

/// Refuses a dtype, device or layout that opdock lacks. It does not look at the data.
TensorView view_of(const DLTensor* tensor);
/// Refuses data that is missing or unaligned.
void require_data(const TensorView& view);

/// Sets all fields but the shape and the data.
void describe(DLTensor& tensor, const TensorType& type, Device device);

}  // namespace opdock::c_api

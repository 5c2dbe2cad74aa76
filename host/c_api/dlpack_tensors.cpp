#include "c_api/dlpack_tensors.h"

#include "c_api/boundary.h"

namespace opdock::c_api {
namespace {

static_assert(OPDOCK_MOST_AXES == kMostAxes);
static_assert(OPDOCK_DLPACK_BOOL == dlpack_code(DType::boolean));

DLDataType dlpack_dtype(DType dtype) { return {dlpack_code(dtype), static_cast<uint8_t>(8 * size_of(dtype)), 1}; }

DType dtype_from(DLDataType given) {
  for (const DType dtype : kDTypes) {
    const DLDataType known = dlpack_dtype(dtype);
    if (given.code == known.code && given.bits == known.bits && given.lanes == 1) return dtype;
  }
  if (given.code == kDLUInt) fail("it is uint{}, but opdock has no unsigned dtypes, and a mask is bool", given.bits);
  fail("its dtype has code {}, {} bits and {} lanes, which opdock lacks", given.code, given.bits, given.lanes);
}

Device device_from(const DLDevice& given) {
  int32_t type = 0;  // A later DLPack has numbers that this enum cannot hold.
  std::memcpy(&type, &given.device_type, sizeof type);
  if (type == kDLCPU || type == kDLCUDAHost) return kCpu;
  if ((type == kDLCUDA || type == kDLCUDAManaged) && given.device_id >= 0) return {DeviceKind::cuda, given.device_id};
  fail("its device has type {} and id {}; it must be kDLCPU or kDLCUDA", type, given.device_id);
}

bool is_empty(std::span<const int64_t> shape) { return std::ranges::count(shape, 0) > 0; }

void require_dense(std::span<const int64_t> shape, const int64_t* strides) {
  uint64_t stride = 1;
  for (size_t axis = shape.size(); strides && !is_empty(shape) && axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] > 1 && std::cmp_not_equal(strides[axis], stride))
      fail("axis {} has a stride of {}, not {}; a tensor must be dense and row-major", axis, strides[axis], stride);
  }
}

}  // namespace

TensorView view_of(const DLTensor* tensor) {
  required(tensor, "its tensor");
  if (tensor->ndim < 0 || tensor->ndim > OPDOCK_MOST_AXES)
    fail("its ndim is {}; it must be from 0 to {}", tensor->ndim, kMostAxes);
  const std::span<const int64_t> shape = list_of(tensor->shape, tensor->ndim, "its shape");
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) fail("its shape has a negative dimension");
  require_dense(shape, tensor->strides);
  return {{dtype_from(tensor->dtype), shape},
          device_from(tensor->device),
          tensor->data ? static_cast<char*>(tensor->data) + tensor->byte_offset : nullptr};
}

void require_data(const TensorView& view) {
  if (!is_empty(view.type.shape)) required(view.data, "its data");
  if (reinterpret_cast<uintptr_t>(view.data) % size_of(view.type.dtype) != 0)
    fail("its data is not aligned to one element");
}

void describe(DLTensor& tensor, const TensorType& type, Device device) {
  tensor.device = {device.is_cpu() ? kDLCPU : kDLCUDA, device.index};
  tensor.ndim = static_cast<int>(type.shape.size());
  tensor.dtype = dlpack_dtype(type.dtype);
  tensor.strides = nullptr;
  tensor.byte_offset = 0;
}

}  // namespace opdock::c_api

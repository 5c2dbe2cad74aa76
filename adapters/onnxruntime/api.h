// ONNX Runtime's C API, with its statuses as exceptions on our side.
#pragma once

#include <onnxruntime_c_api.h>
#include <opdock/error.h>
#include <opdock/tensor.h>

#include <memory>

namespace opdock::onnxruntime {

/// The first with shape inference and parallel_for. Every later ONNX Runtime still offers it.
inline constexpr uint32_t kApiVersion = 17;

/// It lives as long as the process, and is passed on because one process may hold two ONNX Runtimes.
using Api = const OrtApi&;

/// Frees the status, and returns its message; empty for a success.
std::string message_of(Api api, OrtStatus* status);
void check(Api api, OrtStatus* status);

/// Runs `body` for a caller in C.
template <class Body>
OrtStatus* status_of(Api api, const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    const bool is_callers = error.kind() == ErrorKind::bad_call || error.kind() == ErrorKind::bad_data;
    return api.CreateStatus(is_callers ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
  } catch (const std::exception& error) {
    return api.CreateStatus(ORT_FAIL, error.what());
  }
}

/// For a function that writes a list once it has told its size. `read` takes the list and the size's address.
template <class List, class Read>
List read_sized(Api api, const Read& read) {
  size_t size = 0;
  check(api, read(nullptr, &size));
  List list(size, {});
  if (size > 0) check(api, read(list.data(), &size));
  if constexpr (std::is_same_v<List, std::string>) list.resize(std::char_traits<char>::length(list.c_str()));
  return list;
}

using TensorInfo = std::unique_ptr<OrtTensorTypeAndShapeInfo, void (*)(OrtTensorTypeAndShapeInfo*)>;

ONNXTensorElementDataType element_type_of(DType dtype);
/// Refuses a dtype that opdock does not have.
TensorType type_of(Api api, const OrtTensorTypeAndShapeInfo* info);
TensorType type_of(Api api, const OrtValue* value);

}  // namespace opdock::onnxruntime

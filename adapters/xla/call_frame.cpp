#include "call_frame.h"

#include <opdock/error.h>
#include <xla/ffi/api/c_api.h>

#include <numeric>

namespace opdock::xla {
namespace {

// In the order of kDTypes.
constexpr XLA_FFI_DataType kDataTypes[] = {XLA_FFI_DataType_F32,  XLA_FFI_DataType_F64, XLA_FFI_DataType_F16,
                                           XLA_FFI_DataType_BF16, XLA_FFI_DataType_S32, XLA_FFI_DataType_S64,
                                           XLA_FFI_DataType_PRED};

Buffer buffer_at(const void* address) {
  const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(address);
  const auto* const known = std::ranges::find(kDataTypes, buffer.dtype);
  return {buffer.data,
          known == std::end(kDataTypes) ? std::nullopt : std::optional(kDTypes[known - std::begin(kDataTypes)]),
          {buffer.dims, static_cast<size_t>(buffer.rank)}};
}

std::string_view text_at(const void* address) {
  const auto& text = *static_cast<const XLA_FFI_ByteSpan*>(address);
  return {text.ptr, text.len};
}

}  // namespace

size_t Buffer::bytes() const {
  return std::accumulate(shape.begin(), shape.end(), dtype ? size_of(*dtype) : 1, std::multiplies<size_t>());
}

bool CallFrame::answer_question() const {
  XLA_FFI_Extension_Base* const extension = frame_->extension_start;
  if (!extension || extension->type != XLA_FFI_Extension_Metadata) return false;
  XLA_FFI_Metadata& metadata = *reinterpret_cast<XLA_FFI_Metadata_Extension*>(extension)->metadata;
  metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
  metadata.traits = 0;
  return true;
}

XLA_FFI_Error* CallFrame::failure(const char* message, bool is_callers) const {
  XLA_FFI_Error_Create_Args arguments{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message,
                                      is_callers ? XLA_FFI_Error_Code_INVALID_ARGUMENT : XLA_FFI_Error_Code_INTERNAL};
  return frame_->api->XLA_FFI_Error_Create(&arguments);
}

bool CallFrame::succeeded(XLA_FFI_Error* error) const {
  XLA_FFI_Error_Destroy_Args arguments{XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, nullptr, error};
  if (error) frame_->api->XLA_FFI_Error_Destroy(&arguments);
  return !error;
}

std::string_view CallFrame::attribute(std::string_view name) const {
  const XLA_FFI_Attrs& all = frame_->attrs;
  for (int64_t index = 0; index < all.size; ++index) {
    if (text_at(all.names[index]) == name && all.types[index] == XLA_FFI_AttrType_STRING)
      return text_at(all.attrs[index]);
  }
  throw Error("the call has no text attribute " + std::string(name));
}

size_t CallFrame::operand_count() const { return frame_->args.size; }
size_t CallFrame::result_count() const { return frame_->rets.size; }
Buffer CallFrame::operand(size_t index) const { return buffer_at(frame_->args.args[index]); }
Buffer CallFrame::result(size_t index) const { return buffer_at(frame_->rets.rets[index]); }

void* CallFrame::stream() const {
  XLA_FFI_Stream_Get_Args arguments{XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame_->ctx, nullptr};
  if (!succeeded(frame_->api->XLA_FFI_Stream_Get(&arguments)))
    throw Error(ErrorKind::device_failure, "XLA gave no stream");
  return arguments.stream;
}

int64_t CallFrame::pool_size() const {
  int64_t size = 0;
  XLA_FFI_ThreadPool_NumThreads_Args arguments{XLA_FFI_ThreadPool_NumThreads_Args_STRUCT_SIZE, nullptr, frame_->ctx,
                                               &size};
  return succeeded(frame_->api->XLA_FFI_ThreadPool_NumThreads(&arguments)) ? size : 0;
}

bool CallFrame::schedule(void (*task)(void*), void* context) const {
  XLA_FFI_ThreadPool_Schedule_Args arguments{XLA_FFI_ThreadPool_Schedule_Args_STRUCT_SIZE, nullptr, frame_->ctx, task,
                                             context};
  return succeeded(frame_->api->XLA_FFI_ThreadPool_Schedule(&arguments));
}

}  // namespace opdock::xla

#include <fmt/ranges.h>
#include <opdock/plugin.h>
#include <opdock/tensor.h>

#include <cstring>

#include "core/backend.h"
#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

static_assert(static_cast<int>(DType::float32) == OPDOCK_FLOAT32 && static_cast<int>(DType::boolean) == OPDOCK_BOOL);

struct DTypeFacts {
  std::string_view name;
  size_t size;
};
constexpr DTypeFacts kFacts[] = {{"float32", 4}, {"float64", 8}, {"float16", 2}, {"bfloat16", 2},
                                 {"int32", 4},   {"int64", 8},   {"bool", 1}};

const DTypeFacts& facts_of(DType dtype) { return kFacts[static_cast<int>(dtype) - 1]; }

// Far above any memory, and far enough below 2^63 that sums of sizes cannot overflow.
constexpr int64_t kMostElements = int64_t{1} << 48;

Tensor copied(const Tensor& from, Device to) {
  Tensor copy(from.type(), to);
  const Device worker = to.is_cpu() ? from.device() : to;
  const DeviceScope scope(worker);
  const std::unique_ptr<Queue> queue = make_queue(worker);
  queue->copy(copy.data(), from.data(), from.bytes());
  queue->wait();
  return copy;
}

}  // namespace

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }
size_t size_of(DType dtype) { return facts_of(dtype).size; }

DType dtype_named(std::string_view name) {
  for (const DType dtype : kDTypes) {
    if (name_of(dtype) == name) return dtype;
  }
  fail("there is no dtype {}{}", in_quotes(name), suggestion(name, names_of(kFacts)));
}

int64_t TensorType::size() const {
  if (shape.size() > kMostAxes)
    fail(ErrorKind::limit, "the shape has {} axes, and the limit is {}", shape.size(), kMostAxes);
  int64_t count = 1;
  int64_t spanned = 1;  // A zero does not excuse the other dimensions, which kernels multiply too.
  for (const int64_t extent : shape) {
    if (extent < 0) fail("the shape [{}] has a negative dimension", fmt::join(shape, ", "));
    if (__builtin_mul_overflow(spanned, std::max<int64_t>(extent, 1), &spanned) || spanned > kMostElements) {
      fail(ErrorKind::limit, "the shape {} is larger than the limit of 2^48 elements", text_of(shape));
    }
    count *= extent;
  }
  return count;
}

size_t TensorType::bytes() const { return static_cast<size_t>(size()) * size_of(dtype); }

std::string text_of(const Shape& shape) {
  const auto text = [](int64_t extent) { return extent == kUnknownDim ? "?" : std::to_string(extent); };
  return fmt::format("[{}]", fmt::join(texts_of(shape, text), ", "));
}

std::string text_of(const TensorType& type) { return fmt::format("{} {}", name_of(type.dtype), text_of(type.shape)); }

Tensor::Tensor(TensorType type, Device device)
    : type_(std::move(type)),
      device_(device),
      size_(type_.size()),
      owner_(allocate(device, bytes())),
      data_(owner_.get()) {}

Tensor::Tensor(TensorType type, void* data, Device device, std::shared_ptr<void> owner)
    : type_(std::move(type)), device_(device), size_(type_.size()), owner_(std::move(owner)), data_(data) {
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype()) != 0) fail("the data is not aligned to one element");
  if (!data && size_ > 0) fail("the data is null");
}

Tensor Tensor::filled(TensorType type, double value) {
  const Tensor element = Tensor::of<double>({}, {value}).as(type.dtype);
  Tensor tensor(std::move(type));
  auto* const bytes = static_cast<char*>(tensor.data());
  if (tensor.size() > 0) std::memcpy(bytes, element.data(), element.bytes());
  for (size_t done = element.bytes(); done < tensor.bytes(); done *= 2) {
    std::memcpy(bytes + done, bytes, std::min(done, tensor.bytes() - done));
  }
  return tensor;
}

std::vector<double> Tensor::to_doubles() const {
  const Tensor doubles = to(kCpu).as(DType::float64);
  const std::span<double> all = doubles.elements<double>();
  return {all.begin(), all.end()};
}

Tensor Tensor::to(Device device) const { return device == device_ ? *this : copied(*this, device); }
Tensor Tensor::clone() const { return copied(*this, device_); }

Tensor Tensor::reshaped(Shape shape) const {
  Tensor view({dtype(), std::move(shape)}, data_, device_, owner_);
  view.require_size(size_);
  return view;
}

void Tensor::require_size(size_t count) const {
  if (std::cmp_not_equal(count, size_)) fail("the shape {} needs {} elements, not {}", text_of(shape()), size_, count);
}

void Tensor::require_readable_as(DType wanted) const {
  if (!device_.is_cpu()) fail("the tensor is on {}; copy it to the CPU first", device_.name());
  if (wanted != dtype()) fail("the tensor is {}, not {}", name_of(dtype()), name_of(wanted));
}

}  // namespace opdock

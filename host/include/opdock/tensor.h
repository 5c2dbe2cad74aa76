// Dense, row-major tensors.
#pragma once

#include <opdock/device.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace opdock {

enum class DType { float32 = 1, float64, float16, bfloat16, int32, int64, boolean };

inline constexpr DType kDTypes[] = {DType::float32, DType::float64, DType::float16, DType::bfloat16,
                                    DType::int32,   DType::int64,   DType::boolean};

std::string_view name_of(DType dtype);
DType dtype_named(std::string_view name);
size_t size_of(DType dtype);
constexpr bool is_floating(DType dtype) { return dtype < DType::int32; }
/// DLPack's DLDataTypeCode for it, which size_of() completes.
constexpr uint8_t dlpack_code(DType dtype) {
  constexpr uint8_t kInt = 0, kFloat = 2, kBfloat = 4, kBool = 6;
  return dtype == DType::bfloat16 ? kBfloat : dtype == DType::boolean ? kBool : is_floating(dtype) ? kFloat : kInt;
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::float32;
  if constexpr (std::is_same_v<T, double>) return DType::float64;
  if constexpr (std::is_same_v<T, int32_t>) return DType::int32;
  if constexpr (std::is_same_v<T, int64_t>) return DType::int64;
  if constexpr (std::is_same_v<T, bool>) return DType::boolean;
}

using Shape = std::vector<int64_t>;
inline constexpr int64_t kUnknownDim = -1;
inline constexpr size_t kMostAxes = 16;

struct TensorType {
  DType dtype = DType::float32;
  Shape shape;

  /// These two refuse a negative dimension, too many axes, and a size that overflows.
  int64_t size() const;
  size_t bytes() const;
  bool operator==(const TensorType&) const = default;
};

/// Such as "[4, ?]" and "float32 [4, ?]".
std::string text_of(const Shape& shape);
std::string text_of(const TensorType& type);

/// A handle: copies share the elements.
class Tensor {
 public:
  Tensor() : type_{DType::float32, {0}} {}
  /// The elements start undefined.
  explicit Tensor(TensorType type, Device device = kCpu);
  /// Uses the caller's memory, which must outlive the tensor unless `owner` keeps it alive.
  Tensor(TensorType type, void* data, Device device = kCpu, std::shared_ptr<void> owner = {});

  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& elements) {
    Tensor tensor({dtype_of<T>(), std::move(shape)});
    tensor.require_size(elements.size());
    std::ranges::copy(elements, tensor.elements<T>().begin());
    return tensor;
  }
  static Tensor filled(TensorType type, double value);

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  Device device() const { return device_; }
  int64_t size() const { return size_; }
  size_t bytes() const { return static_cast<size_t>(size_) * size_of(dtype()); }
  void* data() const { return data_; }

  /// The tensor must be on the CPU, and of T's dtype.
  template <class T>
  std::span<T> elements() const {
    require_readable_as(dtype_of<T>());
    return {static_cast<T*>(data_), static_cast<size_t>(size_)};
  }
  /// A copy of the elements, from any dtype and device.
  std::vector<double> to_doubles() const;

  /// These two return the same handle if nothing has to change.
  Tensor to(Device device) const;
  Tensor as(DType dtype) const;
  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

 private:
  void require_size(size_t count) const;
  void require_readable_as(DType dtype) const;

  TensorType type_;
  Device device_;
  int64_t size_ = 0;
  std::shared_ptr<void> owner_;
  void* data_ = nullptr;
};

using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace opdock

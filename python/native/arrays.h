// Between Python's arrays and the host's tensors.
#pragma once

#include <nanobind/ndarray.h>
#include <opdock/bound_call.h>

#include "bindings.h"

namespace opdock::python {

/// Borrows anything that has DLPack or is a buffer. What is not contiguous, aligned and in this machine's byte order
/// is copied. The GIL must be held, for the destructor too.
class InputArray {
 public:
  InputArray() = default;
  /// Errors start with `name`.
  InputArray(nb::handle object, std::string_view name);

  /// A list or a number, in a dtype that the port takes. Floats are float64 unless `beside_float32`.
  static InputArray of_numbers(nb::handle numbers, const PortSchema& port, bool beside_float32);

  explicit operator bool() const { return buffer_ || array_.is_valid(); }
  void* data() const { return buffer_ ? buffer_->buf : copy_ ? copy_->data() : const_cast<void*>(array_.data()); }
  DType dtype() const { return dtype_; }
  TensorType type() const { return {dtype_, {shape().begin(), shape().end()}}; }
  TypeView view() const { return {dtype_, shape()}; }

 private:
  struct Release {
    void operator()(Py_buffer* buffer) const;
  };

  bool borrow_plain_buffer(nb::handle object);
  void borrow_through_numpy(nb::handle object, std::string_view name);
  void adopt_array(nb::handle source, std::string_view name);
  std::span<const int64_t> shape() const {
    if (buffer_) return {buffer_->shape, static_cast<size_t>(buffer_->ndim)};
    return {array_.shape_ptr(), array_.ndim()};
  }

  std::unique_ptr<Py_buffer, Release> buffer_;  // If it is set, the array is not.
  nb::ndarray<nb::ro> array_;
  std::optional<Tensor> copy_;  // Of the array, if that is strided or unaligned.
  DType dtype_{};
};

/// Whether it is a list, a tuple, a range or one of Python's own numbers, which have no dtype.
bool is_plain_numbers(nb::handle object);

/// A NumPy array that shares a CPU tensor's elements. NumPy has no bfloat16, so that is a plain DLPack object.
nb::object array_of(const Tensor& tensor);

/// Makes arrays of one type, as array_of() would, but in half the time.
class ArrayMaker {
 public:
  explicit ArrayMaker(TensorType type);
  /// `data` gets the address of its elements, which are undefined.
  nb::object make(void*& data) const;

 private:
  TensorType type_;
  nb::object empty_;
  nb::object shape_;
  nb::object dtype_;
};

}  // namespace opdock::python

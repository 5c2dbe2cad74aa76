#include "arrays.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock::python {
namespace {

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::bfloat16  ? Code::Bfloat
                    : dtype == DType::boolean ? Code::Bool
                    : is_floating(dtype)      ? Code::Float
                                              : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

nb::object plain_copy(nb::handle object) {
  const nb::object array = nb::module_::import_("numpy").attr("asarray")(object);
  return array.attr("astype")(array.attr("dtype").attr("newbyteorder")("="), "C");
}

[[noreturn]] void refuse_dtype(nb::handle array, std::string_view name) {
  fail("{} is {}; opdock has {}", name, nb::str(nb::getattr(array, "dtype", nb::str("of another dtype"))).c_str(),
       listed(texts_of(kDTypes, [](DType dtype) { return name_of(dtype); })));
}

}  // namespace

void InputArray::Release::operator()(Py_buffer* buffer) const {
  PyBuffer_Release(buffer);
  delete buffer;
}

// DLPack takes a call into Python and a capsule, which cost more than a small op does.
bool InputArray::borrow_plain_buffer(nb::handle object) {
  constexpr std::pair<std::string_view, DType> kFormats[] = {
      {"f", DType::float32}, {"d", DType::float64}, {"i", DType::int32}, {"l", DType::int64}};
  if (!PyObject_CheckBuffer(object.ptr())) return false;
  std::unique_ptr<Py_buffer, Release> buffer(new Py_buffer{});
  if (PyObject_GetBuffer(object.ptr(), buffer.get(), PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return false;
  }
  for (const auto& [format, dtype] : kFormats) {
    if (!buffer->format || buffer->format != format || reinterpret_cast<uintptr_t>(buffer->buf) % size_of(dtype) != 0)
      continue;
    dtype_ = dtype;
    buffer_ = std::move(buffer);
    return true;
  }
  return false;
}

InputArray::InputArray(nb::handle object, std::string_view name) {
  if (borrow_plain_buffer(object)) return;
  nb::object source = nb::borrow(object);
  const auto is_aligned = [&] { return reinterpret_cast<uintptr_t>(data()) % array_.itemsize() == 0; };
  if (!nb::try_cast(source, array_) || !is_aligned()) {
    source = plain_copy(source);
    if (!nb::try_cast(source, array_)) refuse_dtype(source, name);
  }
  if (array_.device_type() != nb::device::cpu::value && array_.device_type() != nb::device::cuda_host::value)
    fail("{} is not in the CPU's memory; opdock.torch takes tensors on a GPU", name);
  const auto* const found = std::ranges::find(kDTypes, array_.dtype(), dlpack_dtype);
  if (found == std::end(kDTypes)) refuse_dtype(source, name);
  dtype_ = *found;
}

nb::object array_of(const Tensor& tensor) {
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const auto exported = [&]<class Framework>(Framework /*framework*/) -> nb::object {
    return nb::ndarray<Framework>(tensor.data(), shape.size(), shape.data(), owner, nullptr,
                                  dlpack_dtype(tensor.dtype()), nb::device::cpu::value)
        .cast();
  };
  return tensor.dtype() == DType::bfloat16 ? exported(nb::array_api()) : exported(nb::numpy());
}

ArrayMaker::ArrayMaker(TensorType type) : type_(std::move(type)) {
  if (type_.dtype == DType::bfloat16) return;
  const nb::module_ numpy = nb::module_::import_("numpy");
  empty_ = numpy.attr("empty");
  shape_ = nb::tuple(nb::cast(type_.shape));
  dtype_ = numpy.attr("dtype")(name_of(type_.dtype));
}

nb::object ArrayMaker::make(void*& data) const {
  if (!empty_) {
    const Tensor tensor(type_);
    data = tensor.data();
    return array_of(tensor);
  }
  nb::object array = empty_(shape_, dtype_);
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_WRITABLE) != 0) throw nb::python_error();
  data = view.buf;
  PyBuffer_Release(&view);
  return array;
}

}  // namespace opdock::python

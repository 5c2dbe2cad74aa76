#include "arrays.h"

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <opdock/wording.h>

#include <cstring>

#include "gil.h"

namespace opdock::python {
namespace {

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  return {dlpack_code(dtype), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

template <class... Arguments>
nb::object convert(const char* function, const Arguments&... arguments) {
  const nb::object module = result_of([] { return PyImport_ImportModule("opdock._arrays"); });
  return call_python(attribute_of(module, function), arguments...);
}

bool is_contiguous(const nb::ndarray<nb::ro>& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= static_cast<int64_t>(array.shape(axis))) {
    if (array.shape(axis) > 1 && array.stride(axis) != stride) return false;
  }
  return true;
}

// Returns the end of what it wrote.
char* gather(const nb::ndarray<nb::ro>& array, size_t axis, const char* from, char* to) {
  const auto size = static_cast<int64_t>(array.itemsize());
  if (axis == array.ndim()) return static_cast<char*>(std::memcpy(to, from, size)) + size;
  for (int64_t index = 0; index < static_cast<int64_t>(array.shape(axis)); ++index)
    to = gather(array, axis + 1, from + index * array.stride(axis) * size, to);
  return to;
}

// Its buffer shows the masked elements too.
bool is_masked_array(nb::handle object) {
  // A plain array's type is not on the heap, so the quick calls never look for the attribute.
  return (PyType_GetFlags(Py_TYPE(object.ptr())) & Py_TPFLAGS_HEAPTYPE) != 0 && nb::hasattr(object, "_mask");
}

[[noreturn]] void refuse_dtype(nb::handle array, std::string_view name) {
  std::vector<std::string> known;
  for (const DType dtype : kDTypes) known.emplace_back(name_of(dtype));
  throw Error(fmt::format("{} is {}; opdock has {}", name,
                          nb::str(nb::getattr(array, "dtype", nb::str("of another dtype"))).c_str(), listed(known)));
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
  if (!PyObject_CheckBuffer(object.ptr()) || is_masked_array(object)) return false;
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

void InputArray::adopt_array(nb::handle source, std::string_view name) {
  if (array_.device_type() != nb::device::cpu::value && array_.device_type() != nb::device::cuda_host::value)
    throw Error(fmt::format("{} is not in the CPU's memory; opdock.torch takes tensors on a GPU", name));
  const auto* const found = std::ranges::find(kDTypes, array_.dtype(), dlpack_dtype);
  if (found == std::end(kDTypes)) refuse_dtype(source, name);
  dtype_ = *found;
  if (is_contiguous(array_) && reinterpret_cast<uintptr_t>(array_.data()) % array_.itemsize() == 0) return;
  gather(array_, 0, static_cast<const char*>(array_.data()), static_cast<char*>(copy_.emplace(type()).data()));
}

void InputArray::borrow_through_numpy(nb::handle object, std::string_view name) {
  const nb::object array = convert("plain_array", object, name);
  // The bfloat16 of ml_dtypes has neither DLPack nor a buffer, so its bits go as integers.
  if (nb::cast<std::string>(attribute_of(attribute_of(array, "dtype"), "name")) == name_of(DType::bfloat16)) {
    array_ = nb::cast<nb::ndarray<nb::ro>>(array.attr("view")("uint16"));
    dtype_ = DType::bfloat16;
    return;
  }
  if (!nb::try_cast(array, array_, /*convert=*/false)) refuse_dtype(array, name);
  adopt_array(array, name);
}

// A buffer goes through NumPy, which knows all the ways of describing one. Those of ctypes have no strides.
InputArray::InputArray(nb::handle object, std::string_view name) {
  if (borrow_plain_buffer(object)) return;
  const bool is_dlpack =
      PyCapsule_CheckExact(object.ptr()) || (!PyObject_CheckBuffer(object.ptr()) && nb::hasattr(object, "__dlpack__"));
  // PyTorch may hold a sign apart from the elements, and DLPack has no place for it.
  const nb::object source =
      nb::hasattr(object, "resolve_neg") ? call_python(attribute_of(object, "resolve_neg")) : nb::borrow(object);
  if (!is_dlpack) {
    borrow_through_numpy(source, name);
    return;
  }
  // nanobind looks for the method only in the object's class.
  if (!nb::try_cast(source, array_, /*convert=*/false) &&
      !nb::try_cast(source.attr("__dlpack__")(), array_, /*convert=*/false))
    refuse_dtype(source, name);
  adopt_array(source, name);
}

InputArray InputArray::of_numbers(nb::handle numbers, const PortSchema& port, bool beside_float32) {
  std::vector<std::string_view> names;
  const DType floats = beside_float32 ? DType::float32 : DType::float64;
  for (const DType dtype : {floats, DType::float32, DType::float64, DType::int64, DType::int32, DType::boolean}) {
    if (port.takes(dtype)) names.push_back(name_of(dtype));
  }
  if (names.empty()) return {numbers, port.name};
  return {convert("from_numbers", numbers, std::string_view(port.name), names, /*keeps_own=*/true), port.name};
}

bool is_plain_numbers(nb::handle object) {
  PyObject* const raw = object.ptr();
  return PyList_Check(raw) || PyTuple_Check(raw) || PyRange_Check(raw) || PyLong_Check(raw) || PyFloat_CheckExact(raw);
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

// Ragged lists from a padded array, which Python would build several times as slowly.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include "gil.h"

namespace opdock::python {
namespace {

template <class T>
using Matrix = nb::ndarray<const T, nb::ndim<2>, nb::device::cpu>;

nb::list kept_rows(const Matrix<int64_t>& numbers, const std::optional<Matrix<bool>>& mask) {
  if (mask && (mask->shape(0) != numbers.shape(0) || mask->shape(1) != numbers.shape(1)))
    throw nb::value_error("the mask has another shape");
  const auto elements = numbers.view();
  const auto flags = mask ? std::optional(mask->view()) : std::nullopt;
  nb::list rows;
  for (size_t row = 0; row < elements.shape(0); ++row) {
    const auto is_kept = [&](size_t column) { return !flags || (*flags)(row, column); };
    Py_ssize_t count = 0;
    for (size_t column = 0; column < elements.shape(1); ++column) count += is_kept(column) ? 1 : 0;
    const nb::object kept = result_of([&] { return PyList_New(count); });
    for (size_t column = 0, at = 0; column < elements.shape(1); ++column) {
      if (is_kept(column))
        PyList_SetItem(kept.ptr(), static_cast<Py_ssize_t>(at++), PyLong_FromLongLong(elements(row, column)));
    }
    rows.append(kept);
  }
  return rows;
}

}  // namespace

void bind_kept_rows(nb::module_& module) {
  module.def("kept_rows", kept_rows, nb::arg("numbers"), nb::arg("mask").none());
}

}  // namespace opdock::python

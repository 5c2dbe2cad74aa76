// The parts of the extension module. opdock/_native.pyi documents what they define.
#pragma once

#include <nanobind/nanobind.h>

namespace opdock::python {

namespace nb = nanobind;

void bind_op(nb::module_& module);
void bind_host(nb::module_& module);
void bind_model(nb::module_& module);
void bind_function(nb::module_& module);
void bind_raw_call(nb::module_& module);
void bind_tensor_op(nb::module_& module);
void bind_small_tensors(nb::module_& module);
void bind_kept_rows(nb::module_& module);
void bind_xla(nb::module_& module);

}  // namespace opdock::python

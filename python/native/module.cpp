#include <opdock/error.h>

#include <string_view>

#include "bindings.h"

NB_MODULE(_native, module) {
  using namespace opdock::python;
  // PyTorch keeps its custom ops, and so ours, until the process ends.
  nb::set_leak_warnings(false);
  const nb::exception<opdock::Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "opdock";
  error.attr("__doc__") = "A failure of the host or of a plugin. The message names the place and the cause.";
  // A message may quote bytes that are no UTF-8, which the default translator would fail on.
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const opdock::Error& failure) {
          const std::string_view text = failure.what();
          const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
          PyErr_SetObject(static_cast<PyObject*>(type), message.ptr());
        }
      },
      error.ptr());
  module.attr("version") = OPDOCK_VERSION;
  bind_host(module);
  bind_function(module);
  bind_raw_call(module);
}

#include <opdock/error.h>

#include <array>
#include <string_view>

#include "bindings.h"

namespace opdock::python {
namespace {

struct ErrorClass {
  const char* name;
  const char* doc;
};

// In the order of ErrorKind.
constexpr ErrorClass kErrorClasses[] = {
    {"BadCallError", "A name, dtype, shape or attribute that the op or the pipeline does not take."},
    {"BadDataError", "An element that breaks one of the op's rules, such as a label out of range."},
    {"BadFileError", "A file that is malformed, or cannot be read."},
    {"NotFoundError", "A file, op or version that is not there."},
    {"LimitError", "A stated limit, or one of the system's."},
    {"OutOfMemoryError", "Memory has run out, on the CPU or on a GPU."},
    {"PluginError", "A plugin failed on a call that it had accepted."},
    {"DeviceError", "A GPU is missing, busy or lost."},
};
static_assert(std::size(kErrorClasses) == std::size(kErrorKinds));

// The class is never freed.
PyObject* add_error_class(nb::module_& module, const ErrorClass& added, PyObject* base) {
  PyObject* const type =
      PyErr_NewExceptionWithDoc((std::string("opdock.") + added.name).c_str(), added.doc, base, nullptr);
  if (!type) throw nb::python_error();
  module.attr(added.name) = nb::handle(type);
  return type;
}

void bind_errors(nb::module_& module) {
  static std::array<PyObject*, std::size(kErrorClasses)> types;
  PyObject* const base = add_error_class(
      module, {"Error", "A failure of the host or of a plugin. The message names the place and the cause."},
      PyExc_RuntimeError);
  for (size_t kind = 0; kind < types.size(); ++kind) types[kind] = add_error_class(module, kErrorClasses[kind], base);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& failure) {
      const std::string_view text = failure.what();  // It may quote bytes that are no UTF-8.
      const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
      PyErr_SetObject(types[static_cast<size_t>(failure.kind())], message.ptr());
    }
  });
}

}  // namespace
}  // namespace opdock::python

NB_MODULE(_native, module) {
  using namespace opdock::python;
  // A framework may keep our ops until the process ends.
  nb::set_leak_warnings(false);
  module.attr("version") = OPDOCK_VERSION;
  bind_errors(module);
  bind_op(module);
  bind_host(module);
  bind_model(module);
  bind_function(module);
  bind_raw_call(module);
  bind_tensor_op(module);
  bind_small_tensors(module);
  bind_kept_rows(module);
  bind_xla(module);
}

#include <opdock/error.h>

#include "bindings.h"

NB_MODULE(_native, module) {
  using namespace opdock::python;
  // PyTorch keeps its custom ops, and so ours, until the process ends.
  nb::set_leak_warnings(false);
  const nb::exception<opdock::Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "opdock";
  error.attr("__doc__") = "A failure of the host or of a plugin. The message names the place and the cause.";
  module.attr("version") = OPDOCK_VERSION;
  bind_host(module);
  bind_function(module);
  bind_raw_call(module);
}

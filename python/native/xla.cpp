// The handler of adapters/xla, for opdock.jax.
#include <nanobind/stl/string.h>

#include "bindings.h"

#ifdef OPDOCK_HAS_XLA
#include "xla/handler.h"
#endif

namespace opdock::python {

void bind_xla([[maybe_unused]] nb::module_& module) {
#ifdef OPDOCK_HAS_XLA
  module.def("xla_handler", [] { return nb::capsule(xla::handler()); });
  nb::class_<xla::Offer>(module, "XlaOffer")
      .def("__init__", [](xla::Offer* self, const Op& op) { new (self) xla::Offer(xla::offer(op)); })
      .def_ro("name", &xla::Offer::name);
#endif
}

}  // namespace opdock::python

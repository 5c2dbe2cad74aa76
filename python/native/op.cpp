// An op's schema and wiring, as Python data.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <opdock/formats.h>
#include <opdock/live_op.h>

#include "bindings.h"

namespace opdock::python {
namespace {

nb::list sources_of(const GradientWiring& wiring) {
  constexpr const char* kKinds[] = {"input", "output", "upstream"};
  nb::list sources;
  for (const auto& [kind, port] : wiring.reads) sources.append(nb::make_tuple(kKinds[static_cast<int>(kind)], port));
  return sources;
}

}  // namespace

void bind_op(nb::module_& module) {
  nb::class_<GradientWiring>(module, "GradientWiring")
      .def_prop_ro("reads", sources_of)
      .def_ro("attributes", &GradientWiring::attributes)
      .def_ro("gradients", &GradientWiring::gradients)
      .def_ro("upstreams", &GradientWiring::upstreams)
      .def_ro("offered", &GradientWiring::offered);
  nb::class_<Op>(module, "Op")
      .def("json", [](const Op& op) { return op_json(op.schema(), op.plugin_schema()); })
      .def("gradient", &Op::gradient)
      .def("gradient_wiring", &Op::gradient_wiring, nb::rv_policy::reference_internal)
      .def("differentiated_input",
           [](const Op& op, size_t output) { return differentiated_input(op.schema(), output); })
      .def("identity", [](const Op& op) { return reinterpret_cast<uintptr_t>(&op.schema()); });
  nb::class_<LiveOp>(module, "LiveOp").def("pin", &LiveOp::pin);
}

}  // namespace opdock::python

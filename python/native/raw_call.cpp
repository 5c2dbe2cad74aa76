// For a framework that owns the memory and the stream, and passes their addresses.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/fail.h"
#include "plugins/bound_call.h"
#include "plugins/late_fault.h"
#include "thread_pools.h"
#include "values.h"

namespace opdock::python {
namespace {

using NamedTypes = std::vector<std::optional<std::tuple<std::string, Shape>>>;

BoundCall::InputTypes types_of(const NamedTypes& named) {
  BoundCall::InputTypes types(named.size());
  for (size_t port = 0; port < types.size(); ++port) {
    if (const auto& type = named[port]) types[port] = {dtype_named(std::get<0>(*type)), std::get<1>(*type)};
  }
  return types;
}

Attributes attributes_of(const OpSchema& op, const nb::tuple& given) {
  AttributeList values;
  for (const nb::handle value : given) values.push_back(value_of(value, op.attributes.at(values.size())));
  return by_name(op, values);
}

nb::list infer_rules(const Op& op, const NamedTypes& inputs, const nb::tuple& attributes) {
  const BoundCall::InputTypes types = types_of(inputs);
  const auto outputs = within(op.title(), [&] {
    return infer(op, pointers_to(types), BoundAttributes(op.schema(), attributes_of(op.schema(), attributes)));
  });
  nb::list results;
  for (const std::optional<InferredOutput>& output : outputs) {
    nb::list rules;
    for (const auto& [input, axis, plus] : output ? output->rules : std::vector<DimRule>())
      rules.append(nb::make_tuple(input, axis, plus));
    results.append(output ? nb::object(nb::make_tuple(name_of(output->type.dtype), rules)) : nb::none());
  }
  return results;
}

std::vector<void*> addresses_in(const std::vector<uintptr_t>& numbers) {
  std::vector<void*> addresses(numbers.size());
  std::ranges::transform(numbers, addresses.begin(), [](uintptr_t number) { return std::bit_cast<void*>(number); });
  return addresses;
}

void run_at(const BoundCall& call, const std::vector<uintptr_t>& inputs, const std::vector<uintptr_t>& outputs,
            uintptr_t workspace, uintptr_t stream, LateFault* fault) {
  within(call.op().title(), [&] {
    call.run({addresses_in(inputs), addresses_in(outputs), std::bit_cast<void*>(workspace),
              std::bit_cast<void*>(stream), fault ? fault->record() : nullptr});
    if (fault && !call.op().schema().rules.empty()) fault->follow(std::bit_cast<void*>(stream));
  });
}

}  // namespace

void bind_raw_call(nb::module_& module) {
  module.def("infer", infer_rules);
  module.attr("CONSTANT") = static_cast<int>(OPDOCK_DIM_CONSTANT);
  module.attr("ASK_AGAIN") = static_cast<int>(OPDOCK_DIM_ASK_AGAIN);

  nb::class_<LateFault>(module, "LateFault")
      .def("__init__", [](LateFault* self, std::string_view device) { new (self) LateFault(Device::named(device)); })
      .def("is_raised", &LateFault::is_raised)
      .def("take", [](LateFault& self, const Op& op) -> std::optional<std::string> {
        const std::optional<opdock_fault> fault = self.take();
        return fault ? std::optional(op.title() + ": " + describe_fault(op.schema(), *fault)) : std::nullopt;
      });

  nb::class_<BoundCall>(module, "RawCall")
      .def("__init__",
           [](BoundCall* self, const Op& op, const NamedTypes& inputs, const nb::tuple& attributes,
              const std::vector<std::string>& wanted, std::string_view device, int threads) {
             within(op.title(), [&] {
               new (self) BoundCall(op, types_of(inputs), attributes_of(op.schema(), attributes), wanted,
                                    target_for(Device::named(device), threads));
             });
           })
      .def("output_types",
           [](const BoundCall& call) {
             NamedTypes types;
             for (const TensorType* type : call.output_types())
               type ? types.emplace_back(std::in_place, name_of(type->dtype), type->shape) : types.emplace_back();
             return types;
           })
      .def("workspace_bytes", &BoundCall::workspace_bytes)
      .def("run", run_at, nb::arg("inputs"), nb::arg("outputs"), nb::arg("workspace"), nb::arg("stream"),
           nb::arg("fault").none(), nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace opdock::python

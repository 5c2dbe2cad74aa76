// For a framework that owns the memory and the stream, and passes their addresses.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <opdock/bound_call.h>
#include <opdock/wording.h>

#include <bit>

#include "executors.h"
#include "gil.h"
#include "values.h"

namespace opdock::python {
namespace {

using NamedTypes = std::vector<std::optional<std::tuple<std::string, Shape>>>;

// They borrow the shapes.
std::vector<std::optional<TypeView>> views_of(const NamedTypes& named) {
  std::vector<std::optional<TypeView>> types(named.size());
  for (size_t port = 0; port < types.size(); ++port) {
    if (const auto& type = named[port]) types[port] = {dtype_named(std::get<0>(*type)), std::get<1>(*type)};
  }
  return types;
}

std::vector<std::optional<Value>> values_of(const OpSchema& op, const nb::tuple& given) {
  std::vector<std::optional<Value>> values;
  for (const nb::handle value : given) values.push_back(value_of(value, op.attributes.at(values.size())));
  return values;
}

nb::list infer_rules(const Op& op, const NamedTypes& inputs, const nb::tuple& attributes) {
  const auto outputs = within(op.title(), [&] {
    return infer_outputs(op, {views_of(inputs), values_of(op.schema(), attributes)});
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
            uintptr_t workspace, uintptr_t stream, FaultRecord* fault) {
  within(call.op().title(), [&] {
    call.run({addresses_in(inputs), addresses_in(outputs), std::bit_cast<void*>(workspace),
              std::bit_cast<void*>(stream), fault});
  });
}

}  // namespace

void bind_raw_call(nb::module_& module) {
  module.def("infer", infer_rules);
  module.attr("CONSTANT") = DimRule::kConstant;
  module.attr("ASK_AGAIN") = DimRule::kAskAgain;

  nb::class_<FaultRecord>(module, "FaultRecord")
      .def("__init__", [](FaultRecord* self, const Op& op,
                          std::string_view device) { new (self) FaultRecord(op, Device::named(device)); })
      .def("is_raised", &FaultRecord::is_raised)
      .def("check", &FaultRecord::check);

  nb::class_<BoundCall>(module, "RawCall")
      .def("__init__",
           [](BoundCall* self, const Op& op, const NamedTypes& inputs, const nb::tuple& attributes,
              const std::vector<std::string>& wanted, std::string_view device, int threads) {
             within(op.title(), [&] {
               new (self) BoundCall(op, {views_of(inputs), values_of(op.schema(), attributes), wanted},
                                    {.device = Device::named(device), .executor = executor_with(threads)});
             });
           })
      .def("output_types",
           [](const BoundCall& call) {
             NamedTypes types;
             for (const std::optional<TensorType>& type : call.output_types())
               type ? types.emplace_back(std::in_place, name_of(type->dtype), type->shape) : types.emplace_back();
             return types;
           })
      .def("workspace_size", &BoundCall::workspace_size)
      .def("run", run_at, nb::arg("inputs"), nb::arg("outputs"), nb::arg("workspace"), nb::arg("stream"),
           nb::arg("fault").none(), nb::call_guard<WithoutGil>());
}

}  // namespace opdock::python

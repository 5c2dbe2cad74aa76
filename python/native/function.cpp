// An op as a function of arrays. It is native from end to end, so that a small call takes about a microsecond.
#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <opdock/wording.h>

#include "arrays.h"
#include "executors.h"
#include "gil.h"
#include "per_port.h"
#include "values.h"

namespace opdock::python {
namespace {

struct Arguments {
  PerPort<InputArray> inputs;
  PerPort<std::optional<Value>> attributes;
  std::vector<std::string> wanted;
};

class ArrayCall : public BoundCall {
 public:
  ArrayCall(const Op& op, const CallSignature& signature, const CallOptions& options)
      : BoundCall(op, signature, options) {
    for (const std::optional<TensorType>& type : output_types())
      type ? makers_.emplace_back(*type) : makers_.emplace_back();
  }

  /// Returns an array for each port that is written.
  PerPort<nb::object> run_on(const PerPort<InputArray>& arrays) const {
    PerPort<void*> inputs;
    for (const InputArray& array : arrays) inputs.push_back(array ? array.data() : nullptr);
    PerPort<void*> outputs(makers_.size());
    PerPort<nb::object> made(makers_.size());
    for (size_t port = 0; port < makers_.size(); ++port) {
      if (const std::optional<ArrayMaker>& maker = makers_[port]) made[port] = maker->make(outputs[port]);
    }
    const WithoutGil released;
    run({all_of(inputs), all_of(outputs)});
    return made;
  }

 private:
  std::vector<std::optional<ArrayMaker>> makers_;
};

/// One version of the op. The GIL guards it.
class Overload {
 public:
  Overload(const Op& op, std::vector<std::string> keywords, std::vector<size_t> usual_outputs, int threads)
      : calls_(op),
        title_(op.title()),
        keywords_(std::move(keywords)),
        usual_outputs_(std::move(usual_outputs)),
        options_{.executor = executor_with(threads)} {}

  nb::object call(const nb::args& positional, const nb::kwargs& named) {
    return within(title_, [&] {
      const Arguments arguments = read(positional, named);
      PerPort<std::optional<TypeView>> types;
      for (const InputArray& array : arguments.inputs) array ? types.emplace_back(array.view()) : types.emplace_back();
      const auto bound = calls_.bind({all_of(types), all_of(arguments.attributes), arguments.wanted}, options_);
      return results_among(bound->run_on(arguments.inputs),
                           arguments.wanted.empty() ? usual_outputs_ : bound->results());
    });
  }

 private:
  static nb::object results_among(const PerPort<nb::object>& arrays, const std::vector<size_t>& ports) {
    if (ports.size() == 1 && arrays[ports[0]]) return arrays[ports[0]];
    nb::list results;
    for (const size_t port : ports) {
      if (arrays[port]) results.append(arrays[port]);  // The gradient of an absent input is left out.
    }
    return results.size() == 1 ? nb::object(results[0]) : nb::tuple(results);
  }

  [[noreturn]] void misuse(const std::string& reason) const {
    throw nb::type_error(fmt::format("{}() {}", calls_.op().schema().name, reason).c_str());
  }

  Arguments read(const nb::args& positional, const nb::kwargs& named) const {
    const OpSchema& schema = calls_.op().schema();
    const size_t inputs = schema.inputs.size();
    if (positional.size() > inputs) misuse(fmt::format("takes {} inputs, and its attributes by name", inputs));
    Arguments arguments{PerPort<InputArray>(inputs), PerPort<std::optional<Value>>(schema.attributes.size()), {}};
    PerPort<std::pair<size_t, nb::handle>> lists;
    const auto set = [&](size_t index, nb::handle value) {
      if (value.is_none()) return;
      if (index < inputs && is_plain_numbers(value)) {
        lists.emplace_back(index, value);
      } else if (index < inputs) {
        arguments.inputs[index] = InputArray(value, schema.inputs[index].name);
      } else if (index - inputs < schema.attributes.size()) {
        arguments.attributes[index - inputs] = value_of(value, schema.attributes[index - inputs]);
      } else if (!nb::try_cast(value, arguments.wanted)) {
        misuse("takes a list of port names as outputs");
      }
    };
    for (size_t index = 0; index < positional.size(); ++index) set(index, positional[index]);
    for (const auto& [key, value] : named) {
      const auto name = nb::cast<std::string_view>(key);
      const size_t index = std::ranges::find(keywords_, name) - keywords_.begin();
      if (index == keywords_.size()) misuse("has no argument " + in_quotes(name) + suggestion(name, keywords_));
      if (index < positional.size()) misuse("got two values for " + in_quotes(name));
      set(index, value);
    }
    const bool beside_float32 = !lists.empty() && std::ranges::any_of(arguments.inputs, [](const InputArray& array) {
      return array && is_floating(array.dtype()) && array.dtype() != DType::float64;
    });
    for (const auto& [index, list] : lists)
      arguments.inputs[index] = InputArray::of_numbers(list, schema.inputs[index], beside_float32);
    return arguments;
  }

  CallCache<ArrayCall> calls_;
  std::string title_;
  std::vector<std::string> keywords_;  // For the inputs, the attributes, and the choice of outputs.
  std::vector<size_t> usual_outputs_;
  CallOptions options_;
};

struct Function {
  std::shared_ptr<Overload> current;
};

}  // namespace

void bind_function(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def(nb::init<>())
      .def("_use",
           [](Function& self, const Op& op, std::vector<std::string> keywords, std::vector<size_t> usual_outputs,
              int threads) {
             self.current = std::make_shared<Overload>(op, std::move(keywords), std::move(usual_outputs), threads);
           })
      .def("__call__", [](const Function& self, const nb::args& positional, const nb::kwargs& named) {
        const std::shared_ptr<Overload> held = self.current;  // Another version may come while the GIL is let go.
        if (!held) throw Error("the function has no op");
        return held->call(positional, named);
      });
}

}  // namespace opdock::python

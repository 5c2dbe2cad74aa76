// An op as a function of arrays. It is native from end to end, so that a small call takes about a microsecond.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <boost/container/small_vector.hpp>

#include "arrays.h"
#include "core/backend.h"
#include "core/fail.h"
#include "core/wording.h"
#include "plugins/bound_call.h"
#include "thread_pools.h"
#include "values.h"

namespace opdock::python {
namespace {

template <class T>
using PerPort = boost::container::small_vector<T, 8>;

struct Arguments {
  PerPort<InputArray> inputs;
  AttributeList attributes;
  std::vector<std::string> wanted;
};

/// What calls with the same types and attributes share.
class Prepared {
 public:
  Prepared(const Op& op, const Arguments& arguments, int threads)
      : attributes_(arguments.attributes),
        wanted_(arguments.wanted),
        call_(op, types_of(arguments.inputs), by_name(op.schema(), attributes_), wanted_, target_for(kCpu, threads)) {
    for (const TensorType* type : call_.output_types()) {
      type ? makers_.emplace_back(*type) : makers_.emplace_back();
    }
  }

  bool fits(const Arguments& arguments) const {
    const auto same = [](const InputArray& array, const TensorType* type) {
      return array ? type && array.has_type(*type) : !type;
    };
    return std::ranges::equal(arguments.inputs, call_.input_types(), same) && arguments.attributes == attributes_ &&
           arguments.wanted == wanted_;
  }

  nb::object run(const Arguments& arguments) const {
    PerPort<void*> inputs;
    for (const InputArray& array : arguments.inputs) inputs.push_back(array ? array.data() : nullptr);
    PerPort<void*> outputs(makers_.size());
    PerPort<nb::object> arrays(makers_.size());
    for (size_t port = 0; port < makers_.size(); ++port) {
      if (const std::optional<ArrayMaker>& maker = makers_[port]) arrays[port] = maker->make(outputs[port]);
    }
    {
      const nb::gil_scoped_release released;
      const std::shared_ptr<void> workspace = allocate(kCpu, call_.workspace_bytes());
      call_.run({{inputs.data(), inputs.size()}, {outputs.data(), outputs.size()}, workspace.get()});
    }
    if (call_.results().size() == 1) return arrays[call_.results()[0]];
    nb::list results;
    for (const size_t port : call_.results()) results.append(arrays[port]);
    return nb::tuple(results);
  }

 private:
  static BoundCall::InputTypes types_of(const PerPort<InputArray>& arrays) {
    BoundCall::InputTypes types;
    for (const InputArray& array : arrays) array ? types.emplace_back(array.type()) : types.emplace_back();
    return types;
  }

  AttributeList attributes_;
  std::vector<std::string> wanted_;
  BoundCall call_;
  std::vector<std::optional<ArrayMaker>> makers_;
};

/// One version of the op. The GIL guards it.
class Overload {
 public:
  Overload(Op op, std::vector<std::string> keywords, int threads)
      : op_(std::move(op)), title_(op_.title()), keywords_(std::move(keywords)), threads_(threads) {}

  nb::object call(const nb::args& positional, const nb::kwargs& named) {
    return within(title_, [&] {
      const Arguments arguments = read(positional, named);
      return prepared_for(arguments)->run(arguments);
    });
  }

 private:
  static constexpr size_t kKept = 8;

  [[noreturn]] void misuse(const std::string& reason) const {
    throw nb::type_error(fmt::format("{}() {}", op_.schema().name, reason).c_str());
  }

  Arguments read(const nb::args& positional, const nb::kwargs& named) const {
    const OpSchema& schema = op_.schema();
    const size_t inputs = schema.inputs.size();
    if (positional.size() > inputs) misuse(fmt::format("takes {} inputs, and its attributes by name", inputs));
    Arguments arguments{PerPort<InputArray>(inputs), AttributeList(schema.attributes.size()), {}};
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

  std::shared_ptr<const Prepared> prepared_for(const Arguments& arguments) {
    for (const std::shared_ptr<const Prepared>& each : recent_) {
      if (each->fits(arguments)) return each;
    }
    auto fresh = std::make_shared<const Prepared>(op_, arguments, threads_);
    recent_.insert(recent_.begin(), fresh);
    if (recent_.size() > kKept) recent_.pop_back();
    return fresh;
  }

  Op op_;
  std::string title_;
  std::vector<std::string> keywords_;  // For the inputs, the attributes, and the choice of outputs.
  int threads_;
  std::vector<std::shared_ptr<const Prepared>> recent_;
};

struct Function {
  std::shared_ptr<Overload> current;
};

}  // namespace

void bind_function(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def(nb::init<>())
      .def("_use",
           [](Function& self, Op op, std::vector<std::string> keywords, int threads) {
             self.current = std::make_shared<Overload>(std::move(op), std::move(keywords), threads);
           })
      .def("__call__", [](const Function& self, const nb::args& positional, const nb::kwargs& named) {
        const std::shared_ptr<Overload> held = self.current;  // Another version may come while the GIL is let go.
        if (!held) fail("the function has no op");
        return held->call(positional, named);
      });
}

}  // namespace opdock::python

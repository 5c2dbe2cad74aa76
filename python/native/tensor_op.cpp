// An op on PyTorch's CPU tensors, in one native call. It reaches them through Python, so that nothing links PyTorch.
#include <opdock/bound_call.h>
#include <opdock/wording.h>

#include "executors.h"
#include "gil.h"
#include "per_port.h"
#include "values.h"

namespace opdock::python {
namespace {

nb::object interned(const char* text) { return nb::steal(PyUnicode_InternFromString(text)); }

nb::object get(nb::handle object, nb::handle name) {
  return result_of([&] { return PyObject_GetAttr(object.ptr(), name.ptr()); });
}
nb::object call_method(nb::handle object, nb::handle name) {
  return result_of([&] { return PyObject_CallMethodObjArgs(object.ptr(), name.ptr(), nullptr); });
}

struct Torch {
  nb::module_ module = nb::module_::import_("torch");
  nb::object tensor_type = module.attr("Tensor");
  nb::object parameter_type = module.attr("nn").attr("Parameter");
  nb::object empty = module.attr("empty");
  nb::object is_functional = module.attr("_is_functional_tensor");
  nb::object cpu = module.attr("device")("cpu");
  nb::object thread_count = module.attr("get_num_threads");
  nb::object has_storage = module.attr("_C").attr("_has_storage");
  nb::object dtypes[std::size(kDTypes)];
  nb::object contiguous = interned("contiguous");
  nb::object data_ptr = interned("data_ptr");
  nb::object dtype = interned("dtype");
  nb::object is_cpu = interned("is_cpu");
  nb::object is_cuda = interned("is_cuda");
  nb::object is_zeros = interned("_is_zerotensor");
  nb::object requires_grad = interned("requires_grad");
  nb::object resolve_neg = interned("resolve_neg");
  nb::object shape = interned("shape");

  Torch() {
    for (size_t at = 0; at < std::size(kDTypes); ++at)
      dtypes[at] = module.attr(std::string(name_of(kDTypes[at])).c_str());
  }

  // Never destroyed, since the interpreter may have ended by then.
  static const Torch& get() {
    static const Torch& torch = *new Torch;
    return torch;
  }

  // Transforms and autograd make tensors of the usual class that have no memory.
  bool is_plain(nb::handle tensor) const {
    const auto holds = [](const nb::object& answer) { return answer.ptr() == Py_True; };
    return (tensor.type().is(tensor_type) || tensor.type().is(parameter_type)) &&
           (holds(python::get(tensor, is_cpu)) || holds(python::get(tensor, is_cuda))) &&
           holds(call_python(has_storage, tensor)) && !holds(call_method(tensor, is_zeros)) &&
           !holds(call_python(is_functional, tensor));
  }

  void* address_of(nb::handle tensor) const { return PyLong_AsVoidPtr(call_method(tensor, data_ptr).ptr()); }
};

/// A call's inputs. They are dense, and stay alive while it does.
struct Operands {
  PerPort<nb::object> tensors;
  PerPort<PerPort<int64_t>> shapes;
  PerPort<std::optional<TypeView>> types;
  PerPort<void*> addresses;
  PerPort<std::optional<Value>> attributes;
  CallOptions options;

  /// They must be plain. Returns false unless all are on the CPU, and have dtypes that opdock knows.
  bool read(const OpSchema& op, const nb::tuple& inputs, const nb::tuple& settings) {
    const Torch& torch = Torch::get();
    tensors.resize(inputs.size());
    shapes.resize(inputs.size());
    types.resize(inputs.size());
    addresses.resize(inputs.size());
    for (size_t port = 0; port < inputs.size(); ++port) {
      const nb::handle given = inputs[port];
      if (given.is_none()) continue;
      const nb::object dtype = get(given, torch.dtype);
      const auto* const known = std::ranges::find(torch.dtypes, dtype.ptr(), &nb::handle::ptr);
      if (known == std::end(torch.dtypes) || get(given, torch.is_cpu).ptr() != Py_True) return false;
      for (const nb::handle extent : nb::borrow<nb::tuple>(get(given, torch.shape)))
        shapes[port].push_back(PyLong_AsLongLong(extent.ptr()));
      types[port] = TypeView{kDTypes[known - torch.dtypes], all_of(shapes[port])};
      tensors[port] = call_method(call_method(given, torch.resolve_neg), torch.contiguous);
      addresses[port] = torch.address_of(tensors[port]);
    }
    for (const nb::handle value : settings) attributes.push_back(value_of(value, op.attributes.at(attributes.size())));
    options.executor = executor_with(nb::cast<int>(call_python(torch.thread_count)));
    return true;
  }
};

class TensorCall : public BoundCall {
 public:
  TensorCall(const Op& op, const CallSignature& signature, const CallOptions& options)
      : BoundCall(op, signature, options) {
    const Torch& torch = Torch::get();
    for (const std::optional<TensorType>& type : output_types()) {
      Maker& maker = makers_.emplace_back();
      if (!type) continue;
      nb::list shape;
      for (const int64_t extent : type->shape) shape.append(extent);
      maker.shape = nb::make_tuple(nb::tuple(shape));
      maker.settings["dtype"] = torch.dtypes[std::ranges::find(kDTypes, type->dtype) - kDTypes];
      maker.settings["device"] = torch.cpu;
    }
  }

  /// Returns a tensor, or None, for each output port.
  PerPort<nb::object> run_on(const PerPort<void*>& inputs) const {
    const Torch& torch = Torch::get();
    PerPort<void*> outputs(makers_.size());
    PerPort<nb::object> made(makers_.size(), nb::none());
    for (size_t port = 0; port < makers_.size(); ++port) {
      const Maker& maker = makers_[port];
      if (!maker.shape) continue;
      made[port] = result_of([&] { return PyObject_Call(torch.empty.ptr(), maker.shape.ptr(), maker.settings.ptr()); });
      outputs[port] = torch.address_of(made[port]);
    }
    const WithoutGil released;
    run({all_of(inputs), all_of(outputs)});
    return made;
  }

 private:
  struct Maker {
    nb::object shape;
    nb::dict settings;
  };
  std::vector<Maker> makers_;
};

nb::object tuple_of(const PerPort<nb::object>& items) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(items)));
  for (size_t at = 0; at < items.size(); ++at)
    PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(at), items[at].inc_ref().ptr());
  return tuple;
}

/// The bound calls of one op. The GIL guards it.
class TensorCalls {
 public:
  explicit TensorCalls(const Op& op) : calls_(op, kKeptShapes) {}

  const Op& op() const { return calls_.op(); }

  /// `wanted` has a bit for each output.
  std::shared_ptr<const TensorCall> bind(const Operands& operands, uint64_t wanted) {
    const auto [names, is_new] = names_.try_emplace(wanted);
    for (size_t port = 0; is_new && port < op().schema().outputs.size(); ++port) {
      if ((wanted >> port & 1) != 0) names->second.push_back(op().schema().outputs[port].name);
    }
    return calls_.bind({all_of(operands.types), all_of(operands.attributes), names->second}, operands.options);
  }

 private:
  static constexpr size_t kKeptShapes = 64;  // Batches of sentences come in many lengths.

  CallCache<TensorCall> calls_;
  std::map<uint64_t, std::vector<std::string>> names_;
};

class TensorOp {
 public:
  explicit TensorOp(const Op& op) : forward_(op), title_(op.title()) {
    const GradientWiring* const wiring = op.gradient_wiring();
    const auto needs_more_than_a_loss = [](const GradientWiring::Source& source) {
      return source.kind == Kind::output || (source.kind == Kind::upstream && source.port != 0);
    };
    if (wiring && wiring->offered[0] && std::ranges::none_of(wiring->reads, needs_more_than_a_loss))
      gradient_.emplace(op.gradient().value());
  }

  nb::object run(const nb::tuple& inputs, const nb::tuple& settings, uint64_t wanted) {
    return within(title_, [&] {
      Operands operands;
      if (!operands.read(forward_.op().schema(), inputs, settings)) return nb::object(nb::none());
      return tuple_of(forward_.bind(operands, wanted)->run_on(operands.addresses));
    });
  }

  nb::object run_with_gradients(const nb::tuple& inputs, const nb::tuple& settings, uint64_t varying) {
    return within(title_, [&] {
      Operands operands;
      if (!gradient_ || !operands.read(forward_.op().schema(), inputs, settings)) return nb::object(nb::none());
      const auto forward = forward_.bind(operands, 1);
      const std::optional<TensorType>& loss = forward->output_types()[0];
      const uint64_t wanted = outputs_for(operands, varying);
      if (!loss || !loss->shape.empty() || !is_full_float(loss->dtype) || wanted == 0) return nb::object(nb::none());
      return run_gradient(operands, loss->dtype, wanted, varying);
    });
  }

 private:
  using Kind = GradientWiring::Source::Kind;

  // In half precision, a gradient would underflow before a loss scale reached it.
  static bool is_full_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

  const GradientWiring& wiring() const { return *forward_.op().gradient_wiring(); }

  // Of the gradient op. It is 0 if a gradient cannot be had beforehand.
  uint64_t outputs_for(const Operands& operands, uint64_t varying) const {
    uint64_t wanted = uint64_t{1} << wiring().offered[0].value();
    for (size_t port = 0; port < operands.types.size(); ++port) {
      if ((varying >> port & 1) == 0) continue;
      const std::optional<size_t> slope = wiring().gradients[port];
      if (!slope || !is_full_float(operands.types[port].value().dtype)) return 0;
      wanted |= uint64_t{1} << *slope;
    }
    return wanted;
  }

  nb::object run_gradient(const Operands& given, DType loss_dtype, uint64_t wanted, uint64_t varying) {
    alignas(double) float single_one = 1;
    double double_one = 1;
    void* const one = loss_dtype == DType::float32 ? static_cast<void*>(&single_one) : &double_one;
    Operands read;
    read.options = given.options;
    for (const auto [kind, port] : wiring().reads) {
      read.types.push_back(kind == Kind::input ? given.types[port] : TypeView{loss_dtype, {}});
      read.addresses.push_back(kind == Kind::input ? given.addresses[port] : one);
    }
    for (const std::optional<size_t> source : wiring().attributes)
      read.attributes.push_back(source ? given.attributes[*source] : std::nullopt);
    const PerPort<nb::object> made = gradient_.value().bind(read, wanted)->run_on(read.addresses);
    PerPort<nb::object> results = {made[wiring().offered[0].value()]};
    for (size_t port = 0; port < given.types.size(); ++port) {
      if ((varying >> port & 1) != 0) results.push_back(made[wiring().gradients[port].value()]);
    }
    return tuple_of(results);
  }

  TensorCalls forward_;
  std::optional<TensorCalls> gradient_;  // If it can give the loss and its gradients in one pass.
  std::string title_;
};

int64_t survey(const nb::tuple& inputs) {
  const Torch& torch = Torch::get();
  if (inputs.size() >= std::numeric_limits<int64_t>::digits) return -1;
  int64_t varying = 0;
  for (size_t port = 0; port < inputs.size(); ++port) {
    const nb::handle given = inputs[port];
    if (given.is_none()) continue;
    if (!torch.is_plain(given)) return -1;
    if (get(given, torch.requires_grad).ptr() == Py_True) varying |= int64_t{1} << port;
  }
  return varying;
}

}  // namespace

void bind_tensor_op(nb::module_& module) {
  module.def("survey", survey);
  nb::class_<TensorOp>(module, "TensorOp")
      .def(nb::init<const Op&>())
      .def("run", &TensorOp::run)
      .def("run_with_gradients", &TensorOp::run_with_gradients);
}

}  // namespace opdock::python

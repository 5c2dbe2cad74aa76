// An op on PyTorch's CPU tensors, from a function's arguments to its results in one native call.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <opdock/wording.h>

#include "tensor_calls.h"

namespace opdock::python {
namespace {

constexpr size_t kMostPorts = std::numeric_limits<int64_t>::digits;
// Saving a gradient lets checkpointing drop it. Up to this many elements, the time matters more than the memory.
constexpr int64_t kMostHeld = 1 << 16;

// A bit for each input that requires a gradient, or -1 unless all have memory that a kernel can read.
template <class Inputs>
int64_t survey(const Inputs& inputs) {
  const PyTorch& torch = PyTorch::get();
  if (inputs.size() > kMostPorts) return -1;
  int64_t varying = 0;
  for (size_t port = 0; port < inputs.size(); ++port) {
    const nb::handle given = inputs[port];
    if (given.is_none()) continue;
    if (!torch.has_memory(given) || !(torch.is_on_cpu(given) || torch.is_on_gpu(given))) return -1;
    if (torch.requires_gradient(given)) varying |= int64_t{1} << port;
  }
  return varying;
}

class TensorOp {
 public:
  TensorOp(const Op& op, const std::vector<std::string>& keywords) : forward_(op), title_(op.title()) {
    for (size_t at = 0; at < keywords.size(); ++at) positions_[keywords[at].c_str()] = at;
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
      if (!operands.read(schema(), inputs, settings)) return nb::object(nb::none());
      return tuple_of(forward_.bind(operands, wanted)->run_on(operands.addresses));
    });
  }

  nb::object call(const nb::tuple& positional, const nb::dict& named, uint64_t wanted, int64_t varying) {
    const PyTorch& torch = PyTorch::get();
    PerPort<nb::handle> inputs(schema().inputs.size(), nb::none());
    PerPort<nb::handle> settings(schema().attributes.size(), nb::none());
    if (!torch.is_unwatched() || !arrange(positional, named, inputs, settings)) return nb::none();
    const int64_t requiring = survey(inputs);
    if (requiring < 0) return nb::none();
    varying = torch.records_gradients() ? varying | requiring : 0;
    if (varying != 0 && (wanted != 1 || !gradient_)) return nb::none();
    return within(title_, [&]() -> nb::object {
      Operands operands;
      if (!operands.read(schema(), inputs, settings)) return nb::none();
      const auto forward = forward_.bind(operands, wanted);
      if (varying == 0) return nb::make_tuple(tuple_of(forward->run_on(operands.addresses)), nb::none());
      const PerPort<nb::object> found = loss_and_gradients(operands, forward->output_types()[0], varying);
      if (found.empty()) return nb::none();
      PerPort<nb::handle> varying_inputs;
      int64_t elements = 0;
      for (size_t port = 0; port < inputs.size(); ++port) {
        if ((varying >> port & 1) == 0) continue;
        varying_inputs.push_back(inputs[port]);
        elements += element_count(operands.shapes[port]);
      }
      PerPort<nb::handle> to_save = inputs;
      PerPort<nb::handle> to_hold;
      std::copy(found.begin() + 1, found.end(), std::back_inserter(elements > kMostHeld ? to_save : to_hold));
      return nb::make_tuple(nb::make_tuple(found[0], tuple_of(to_save), tuple_of(to_hold), tuple_of(settings), varying),
                            tuple_of(varying_inputs));
    });
  }

 private:
  using Kind = GradientWiring::Source::Kind;

  const OpSchema& schema() const { return forward_.op().schema(); }

  // Returns false for anything but plain inputs and attributes, each given once.
  bool arrange(const nb::tuple& positional, const nb::dict& named, PerPort<nb::handle>& inputs,
               PerPort<nb::handle>& settings) const {
    if (positional.size() > inputs.size()) return false;
    std::copy(positional.begin(), positional.end(), inputs.begin());
    for (const auto [keyword, value] : named) {
      PyObject* const found = PyDict_GetItem(positions_.ptr(), keyword.ptr());
      const size_t position = found ? PyLong_AsSize_t(found) : 0;
      if (!found || position < positional.size()) return false;
      (position < inputs.size() ? inputs[position] : settings[position - inputs.size()]) = value;
    }
    return true;
  }

  // In half precision, a gradient would underflow before a loss scale reached it.
  static bool is_full_float(const auto& type) {
    return type && (type->dtype == DType::float32 || type->dtype == DType::float64);
  }

  // Empty if one pass cannot give them.
  PerPort<nb::object> loss_and_gradients(const Operands& given, const std::optional<TensorType>& loss,
                                         uint64_t varying) {
    if (!is_full_float(loss) || !loss.value().shape.empty()) return {};
    const GradientWiring& wiring = *forward_.op().gradient_wiring();
    PerPort<size_t> ports = {wiring.offered[0].value()};
    for (size_t port = 0; port < given.types.size(); ++port) {
      if ((varying >> port & 1) == 0) continue;
      if (!wiring.gradients[port] || !is_full_float(given.types[port])) return {};
      ports.push_back(wiring.gradients[port].value());
    }
    uint64_t wanted = 0;
    for (const size_t port : ports) wanted |= uint64_t{1} << port;

    const DType dtype = loss.value().dtype;
    float single_one = 1;
    double double_one = 1;
    Operands read;
    read.options = given.options;
    for (const auto [kind, port] : wiring.reads) {
      void* const one = dtype == DType::float32 ? static_cast<void*>(&single_one) : &double_one;
      read.types.push_back(kind == Kind::input ? given.types[port] : TypeView{dtype, {}});
      read.addresses.push_back(kind == Kind::input ? given.addresses[port] : one);
    }
    for (const std::optional<size_t> source : wiring.attributes)
      read.attributes.push_back(source ? given.attributes[*source] : std::nullopt);
    const PerPort<nb::object> made = gradient_.value().bind(read, wanted)->run_on(read.addresses);
    PerPort<nb::object> found;
    for (const size_t port : ports) found.push_back(made[port]);
    return found;
  }

  TensorCalls forward_;
  std::optional<TensorCalls> gradient_;  // If it can give the loss and its gradients in one pass.
  std::string title_;
  nb::dict positions_;  // Of each keyword, among the inputs and then the attributes.
};

}  // namespace

void bind_tensor_op(nb::module_& module) {
  module.def("survey", survey<nb::tuple>);
  nb::class_<TensorOp>(module, "TensorOp")
      .def(nb::init<const Op&, const std::vector<std::string>&>())
      .def("run", &TensorOp::run)
      .def("call", &TensorOp::call);
}

}  // namespace opdock::python

// An op's bound calls, on PyTorch's CPU tensors. The GIL guards all of this.
#pragma once

#include <opdock/bound_call.h>

#include "executors.h"
#include "per_port.h"
#include "pytorch.h"
#include "values.h"

namespace opdock::python {

/// A call's inputs and attributes. The tensors are dense, and stay alive while it does.
struct Operands {
  PerPort<nb::object> tensors;
  PerPort<PerPort<int64_t>> shapes;
  PerPort<std::optional<TypeView>> types;
  PerPort<void*> addresses;
  PerPort<std::optional<Value>> attributes;
  CallOptions options;

  /// The tensors must have memory. Returns false unless all are on the CPU, and have dtypes that their ports take.
  template <class Inputs, class Settings>
  bool read(const OpSchema& op, const Inputs& inputs, const Settings& settings) {
    const PyTorch& torch = PyTorch::get();
    shapes.resize(inputs.size());
    types.resize(inputs.size());
    addresses.resize(inputs.size());
    for (size_t port = 0; port < inputs.size(); ++port) {
      const nb::handle given = inputs[port];
      if (given.is_none()) continue;
      const std::optional<DType> dtype = torch.dtype_of(given);
      if (!dtype || !op.inputs.at(port).takes(*dtype) || !torch.is_on_cpu(given)) return false;
      shapes[port] = torch.shape_of(given);
      types[port] = TypeView{*dtype, all_of(shapes[port])};
      addresses[port] = torch.address_of(tensors.emplace_back(torch.dense(given)));
    }
    for (const nb::handle value : settings) attributes.push_back(value_of(value, op.attributes.at(attributes.size())));
    options.executor = executor_with(torch.threads());
    return true;
  }
};

class TensorCall : public BoundCall {
 public:
  TensorCall(const Op& op, const CallSignature& signature, const CallOptions& options)
      : BoundCall(op, signature, options) {
    for (const std::optional<TensorType>& type : output_types())
      patterns_.push_back(type ? PyTorch::get().pattern_for(*type) : nb::object());
  }

  /// Returns a tensor, or None, for each output port.
  PerPort<nb::object> run_on(const PerPort<void*>& inputs) const {
    const PyTorch& torch = PyTorch::get();
    PerPort<void*> outputs(patterns_.size());
    PerPort<nb::object> made(patterns_.size(), nb::none());
    for (size_t port = 0; port < patterns_.size(); ++port) {
      if (patterns_[port]) outputs[port] = torch.address_of(made[port] = torch.empty_like(patterns_[port]));
    }
    const WithoutGil released;
    run({all_of(inputs), all_of(outputs), kept_workspace()});
    return made;
  }

 private:
  // A small workspace that is allocated anew moves about the heap, and pushes PyTorch's own code out of the cache.
  void* kept_workspace() const {
    struct alignas(kWorkspaceAlignment) Workspace {
      std::byte bytes[1 << 20];
    };
    if (workspace_size() == 0 || workspace_size() > sizeof(Workspace)) return nullptr;
    thread_local const auto kept = std::make_unique_for_overwrite<Workspace>();
    return kept.get();
  }

  std::vector<nb::object> patterns_;
};

class TensorCalls {
 public:
  explicit TensorCalls(Op op) : op_(std::move(op)) {}

  const Op& op() const { return op_; }

  /// `wanted` has a bit for each output.
  std::shared_ptr<const TensorCall> bind(const Operands& operands, uint64_t wanted) {
    const auto [names, is_new] = names_.try_emplace(wanted);
    for (size_t port = 0; is_new && port < op_.schema().outputs.size(); ++port) {
      if ((wanted >> port & 1) != 0) names->second.push_back(op_.schema().outputs[port].name);
    }
    return calls_.bind({all_of(operands.types), all_of(operands.attributes), names->second}, operands.options);
  }

 private:
  static constexpr size_t kKeptShapes = 64;  // Batches of sentences come in many lengths.

  Op op_;
  CallCache<TensorCall> calls_{op_, kKeptShapes};
  std::map<uint64_t, std::vector<std::string>> names_;
};

}  // namespace opdock::python

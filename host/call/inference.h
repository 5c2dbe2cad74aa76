// Asks an op for its outputs' dtypes and shapes.
#pragma once

#include <opdock/bound_call.h>

#include <optional>
#include <span>
#include <vector>

#include "call/attributes.h"

namespace opdock {

/// One for each of an op's inputs or outputs, in order. Null where it is absent.
using PortTypes = std::vector<const TensorType*>;

/// It borrows the tensors' types.
PortTypes input_types(const OpSchema& op, const Tensors& inputs);

/// Checks the inputs against the ports first. Dimensions may be unknown. An output is left out only if it is optional.
std::vector<std::optional<InferredOutput>> infer(const Op& op, const PortTypes& inputs,
                                                 const BoundAttributes& attributes);

/// The ABI's view of tensors of these types, with no data yet. It borrows their shapes.
class TensorTables {
 public:
  explicit TensorTables(const PortTypes& types);
  const opdock_tensor* const* pointers() const { return pointers_.data(); }
  void set_data(size_t port, void* data) { tables_[port].data = data; }

 private:
  std::vector<opdock_tensor> tables_;
  std::vector<const opdock_tensor*> pointers_;
};

}  // namespace opdock

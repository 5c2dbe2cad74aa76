// Asks an op for its outputs' dtypes and shapes.
#pragma once

#include <opdock/op.h>

#include <optional>
#include <span>
#include <vector>

#include "plugins/attributes.h"

namespace opdock {

/// One for each of an op's inputs or outputs, in order. Null where it is absent.
using PortTypes = std::vector<const TensorType*>;

/// As the ABI's set_dim.
struct DimRule {
  int32_t input = 0;
  uint32_t axis = 0;
  int64_t plus = 0;
};

struct InferredOutput {
  TensorType type;
  std::vector<DimRule> rules;
};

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

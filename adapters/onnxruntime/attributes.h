// A node's attributes. Each is an ONNX attribute of its own name, or a key of the JSON text in "opdock_attributes".
#pragma once

#include <opdock/schema.h>

#include "api.h"

namespace opdock::onnxruntime {

/// ONNX Runtime shows a node's attributes in one way while it infers shapes, and in another when it makes the kernel.
class NodeAttributes {
 public:
  NodeAttributes(Api api, const OrtKernelInfo* kernel) : api_(api), kernel_(kernel) {}
  NodeAttributes(Api api, const OrtShapeInferContext* inference) : api_(api), inference_(inference) {}

  /// The range of versions in "opdock_version"; empty for any.
  std::string version() const { return text_of_ours("opdock_version"); }
  Attributes for_op(const OpSchema& op) const;

 private:
  std::string text_of_ours(const char* name) const;
  bool has(const char* name) const;
  /// These throw if the attribute is of another type.
  template <class Number>
  Number number(const char* name) const;
  template <class List>
  List list(const char* name) const;
  Value value_of(const AttributeSchema& attribute) const;

  Api api_;
  const OrtKernelInfo* kernel_ = nullptr;
  const OrtShapeInferContext* inference_ = nullptr;
};

}  // namespace opdock::onnxruntime

// What a caller of one version could notice in another. `opdock check --against` and hot loading share this test.
#pragma once

#include <opdock/op.h>

namespace opdock {

struct SchemaChanges {
  std::vector<std::string> breaking;
  std::vector<std::string> additions;
};

SchemaChanges plugin_changes(const PluginSchema& earlier, const PluginSchema& later);
/// Of one op that both have, and of its gradient op. The loss of CUDA kernels counts only `with_cuda`.
SchemaChanges op_changes(std::string_view op, const PluginSchema& earlier, const PluginSchema& later, bool with_cuda);

/// How the outputs' types differ for these inputs, or empty. There must be no breaking change between the schemas.
std::string inference_change(const Op& earlier, const Op& later, const Tensors& inputs, const Attributes& attributes);

}  // namespace opdock

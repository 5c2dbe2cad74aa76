// The bodies of the KServe v2 inference protocol, with its binary tensor extension.
#pragma once

#include <opdock/pipeline.h>

#include <optional>

#include "serve/http.h"

namespace opdock {

struct InferenceRequest {
  struct Output {
    std::string name;
    bool binary = false;
  };

  std::optional<std::string> id;
  Tensors inputs;
  std::vector<Output> outputs;  ///< Empty for all.
  bool binary_outputs = false;
};

InferenceRequest read_inference_request(const HttpRequest& request);

/// `pipeline` is the one that computed `outputs`.
HttpResponse inference_response(const std::string& model, const InferenceRequest& request, const PipelineInfo& pipeline,
                                const Tensors& outputs);

std::string server_metadata();
std::string model_metadata(const std::string& model, const PipelineInfo& pipeline);

}  // namespace opdock

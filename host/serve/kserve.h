// The bodies of the KServe v2 inference protocol, with its binary tensor extension.
#pragma once

#include <opdock/pipeline.h>

#include <optional>

#include "serve/http.h"

namespace opdock {

/// An input or an output. It is a tensor, or else texts, which the protocol calls BYTES.
struct Payload {
  static Payload of(std::string name, const Tensor& tensor) { return {std::move(name), tensor.shape(), tensor}; }

  std::string name;
  Shape shape;
  std::optional<Tensor> tensor;
  std::vector<std::string> texts{};
};

using Payloads = std::vector<Payload>;

struct Signature {
  struct Port {
    std::string name;
    std::optional<DType> dtype;  ///< Nothing for texts.
    Shape shape;
  };

  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct InferenceRequest {
  struct Output {
    std::string name;
    bool binary = false;
  };

  std::optional<std::string> id;
  Payloads inputs;
  std::vector<Output> outputs;  ///< Empty for the usual ones.
  bool binary_outputs = false;
};

/// Of an input that is not declared, it reads only how much binary data to pass over.
InferenceRequest read_inference_request(const HttpRequest& request,
                                        const std::function<bool(const std::string&)>& is_declared);

struct InferenceResult {
  Payloads outputs;
  std::string warning{};
};

/// `pipeline` is the one that computed `result`.
HttpResponse inference_response(const std::string& model, const InferenceRequest& request, const PipelineInfo& pipeline,
                                const InferenceResult& result);

std::string server_metadata();
std::string model_metadata(const std::string& model, const Signature& signature, const PipelineInfo& pipeline);

}  // namespace opdock

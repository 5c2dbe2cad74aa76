#include "serve/kserve.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "core/wording.h"
#include "formats/json_tensor.h"

namespace opdock {
namespace {

constexpr const char* kJsonLength = "Inference-Header-Content-Length";
constexpr size_t kMostTensors = 4096;
const std::vector<std::string> kDatatypes = {"FP32", "FP64", "FP16", "BF16", "INT32", "INT64", "BOOL"};  // As kDTypes.

size_t json_length(const HttpRequest& request) {
  const auto header = request.headers.find("inference-header-content-length");
  if (header == request.headers.end()) return request.body.size();
  const std::string& text = header->second;
  size_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
  if (error != std::errc() || end != text.data() + text.size() || length > request.body.size()) {
    fail("{} is {}, but the body has {} bytes", kJsonLength, in_quotes(text), request.body.size());
  }
  return length;
}

std::optional<JsonPlace> parameter(const JsonPlace& owner, std::string_view name) {
  const std::optional<JsonPlace> parameters = owner.find("parameters");
  return parameters ? parameters->find(name) : std::nullopt;
}

// Nothing is allocated until the size is known to be that of data which has arrived.
Tensor read_input(const JsonPlace& input, std::string_view& binary) {
  TensorType type{kDTypes[input["datatype"].choice(kDatatypes)], {}};
  for (const JsonPlace& extent : input["shape"].items(kMostAxes)) type.shape.push_back(extent.integer(0));
  const size_t bytes = within(input.path(), [&] { return type.bytes(); });

  if (const std::optional<JsonPlace> size = parameter(input, "binary_data_size")) {
    if (std::cmp_not_equal(size->integer(0), bytes))
      size->refuse("it is {}, but {} has {} bytes", size->integer(), text_of(type), bytes);
    if (bytes > binary.size()) size->refuse("it is {}, but only {} bytes of the body are left", bytes, binary.size());
    Tensor tensor(type);
    std::copy_n(binary.data(), bytes, static_cast<char*>(tensor.data()));
    binary.remove_prefix(bytes);
    return tensor;
  }
  const JsonPlace data = input["data"];
  const Tensor tensor = tensor_from_json(data, type);
  const bool is_flat = tensor.shape().size() <= 1 || tensor.size() == 0;
  if (is_flat ? tensor.size() != type.size() : tensor.shape() != type.shape) {
    data.refuse("it has shape {}, but \"shape\" is {}", text_of(tensor.shape()), text_of(type.shape));
  }
  return tensor.reshaped(type.shape);
}

std::string tensor_header(const std::string& name, const TensorType& type) {
  return fmt::format(R"("name": {}, "datatype": "{}", "shape": [{}])", json_string(name),
                     kDatatypes[static_cast<int>(type.dtype) - 1], fmt::join(type.shape, ", "));
}

// The protocol's parameters cannot nest, so each op has one of its own.
std::string op_versions(const PipelineInfo& pipeline) {
  std::map<std::string, std::set<Version>> versions;
  for (const PipelineInfo::Node& node : pipeline.nodes) versions[node.op].insert(node.version);
  const auto text = [](const auto& op) {
    return fmt::format(R"("version:{}": "{}")", op.first, fmt::join(texts_of(op.second, &Version::text), ","));
  };
  return fmt::format("{{{}}}", fmt::join(texts_of(versions, text), ", "));
}

}  // namespace

InferenceRequest read_inference_request(const HttpRequest& request) {
  const std::string_view body = request.body;
  const size_t length = json_length(request);
  std::string_view binary = body.substr(length);
  const JsonPlace root = within("the request", [&] { return parse_tensor_json(body.substr(0, length)); });
  const JsonPlace inputs = within("the request", [&] { return root["inputs"]; });

  InferenceRequest read;
  if (const auto id = root.find("id")) read.id = id->string();
  for (const JsonPlace& input : inputs.items(kMostTensors)) {
    const std::string name = input["name"].string();
    if (!read.inputs.emplace(name, read_input(input, binary)).second)
      input.refuse("{} is given twice", in_quotes(name));
  }
  if (!binary.empty()) fail("the body has {} bytes more than its inputs' binary_data_size add up to", binary.size());

  if (const auto all_binary = parameter(root, "binary_data_output")) read.binary_outputs = all_binary->boolean();
  const std::optional<JsonPlace> outputs = root.find("outputs");
  for (const JsonPlace& output : outputs ? outputs->items(kMostTensors) : std::vector<JsonPlace>()) {
    for (const char* extension : {"classification", "shared_memory_region"}) {
      if (parameter(output, extension)) output.refuse("the parameter {} is not supported", extension);
    }
    const std::string name = output["name"].string();
    if (index_of(read.outputs, name) >= 0) output.refuse("{} is asked for twice", in_quotes(name));
    const std::optional<JsonPlace> as_binary = parameter(output, "binary_data");
    read.outputs.push_back({name, as_binary ? as_binary->boolean() : read.binary_outputs});
  }
  return read;
}

HttpResponse inference_response(const std::string& model, const InferenceRequest& request, const PipelineInfo& pipeline,
                                const Tensors& outputs) {
  std::vector<InferenceRequest::Output> wanted = request.outputs;
  for (size_t at = 0; request.outputs.empty() && at < pipeline.outputs.size(); ++at)
    wanted.push_back({pipeline.outputs[at].name, request.binary_outputs});

  HttpResponse response;
  std::string& body = response.body;
  body =
      fmt::format(R"({{"model_name": {}, "model_version": "1", {}"parameters": {}, "outputs": [)", json_string(model),
                  request.id ? fmt::format(R"("id": {}, )", json_string(*request.id)) : "", op_versions(pipeline));
  std::vector<Tensor> binaries;
  const char* separator = "";
  for (const auto& [name, binary] : wanted) {
    const auto output = outputs.find(name);
    if (output == outputs.end())
      fail("the model has no output {}{}", in_quotes(name), suggestion(name, keys_of(outputs)));
    const Tensor& tensor = output->second;
    body += fmt::format("{}{{{}, ", std::exchange(separator, ", "), tensor_header(name, tensor.type()));
    body += binary ? fmt::format(R"("parameters": {{"binary_data_size": {}}})", tensor.bytes())
                   : R"("data": )" + flat_json(tensor);
    body += '}';
    if (binary) binaries.push_back(tensor.to(kCpu));
  }
  body += "]}";
  if (binaries.empty()) return response;
  response.headers = {{"Content-Type", "application/octet-stream"}, {kJsonLength, std::to_string(body.size())}};
  for (const Tensor& tensor : binaries) body.append(static_cast<const char*>(tensor.data()), tensor.bytes());
  return response;
}

std::string server_metadata() {
  return R"({"name": "opdock", "version": ")" OPDOCK_VERSION R"(", "extensions": ["binary_tensor_data"]})";
}

std::string model_metadata(const std::string& model, const PipelineInfo& pipeline) {
  const auto text = [](const PipelineInfo::Port& port) { return "{" + tensor_header(port.name, port.type) + "}"; };
  return fmt::format(
      R"({{"name": {}, "versions": ["1"], "platform": "opdock", "parameters": {}, "inputs": [{}], "outputs": [{}]}})",
      json_string(model), op_versions(pipeline), fmt::join(texts_of(pipeline.inputs, text), ", "),
      fmt::join(texts_of(pipeline.outputs, text), ", "));
}

}  // namespace opdock

#include "serve/kserve.h"

#include <fmt/ranges.h>

#include <charconv>
#include <numeric>
#include <set>

#include "core/wording.h"
#include "formats/json_tensor.h"

namespace opdock {
namespace {

constexpr const char* kJsonLength = "Inference-Header-Content-Length";
constexpr size_t kMostTensors = 16'384;  // More than a table has columns.
constexpr size_t kMostTexts = 1 << 20;
// As kDTypes, and then the one for texts.
const std::vector<std::string> kDatatypes = {"FP32", "FP64", "FP16", "BF16", "INT32", "INT64", "BOOL", "BYTES"};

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

// Clients that are generated from the protocol's schema write null for what they leave out.
std::optional<JsonPlace> optional_member(const JsonPlace& owner, std::string_view name) {
  const std::optional<JsonPlace> member = owner.find(name);
  return member && !member->is_null() ? member : std::nullopt;
}

std::optional<JsonPlace> parameter(const JsonPlace& owner, std::string_view name) {
  const std::optional<JsonPlace> parameters = optional_member(owner, "parameters");
  return parameters ? optional_member(*parameters, name) : std::nullopt;
}

std::string_view take_bytes(const JsonPlace& size, std::string_view& binary) {
  const size_t bytes = size.integer(0);
  if (bytes > binary.size()) size.refuse("it is {}, but only {} bytes of the body are left", bytes, binary.size());
  return std::exchange(binary, binary.substr(bytes)).substr(0, bytes);
}

// Each text follows its length, which has four bytes with the lowest first.
std::vector<std::string> unpack_texts(std::string_view bytes) {
  std::vector<std::string> texts;
  while (!bytes.empty()) {
    uint32_t size = 0;
    bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
    if (sizeof size + size > bytes.size()) fail("its binary data ends within text {}", texts.size());
    if (texts.size() == kMostTexts) fail(ErrorKind::limit, "it has more texts than the limit of {}", kMostTexts);
    texts.emplace_back(bytes.substr(sizeof size, size));
    bytes.remove_prefix(sizeof size + size);
  }
  return texts;
}

// Of a tensor on the CPU. They are copied once, straight into the reply.
std::string_view bytes_of(const Tensor& tensor) { return {static_cast<const char*>(tensor.data()), tensor.bytes()}; }

Tensor packed(const Payload& output) {
  if (output.tensor) return output.tensor->to(kCpu);
  std::string bytes;
  for (const std::string& text : output.texts) {
    const auto size = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  }
  return Tensor({DType::boolean, {std::ssize(bytes)}}, bytes.data()).clone();
}

void gather_texts(const JsonPlace& data, std::vector<std::string>& texts) {
  for (const JsonPlace& item : data.items(kMostTexts)) {
    if (texts.size() == kMostTexts) item.refuse("there are more texts than the limit of {}", kMostTexts);
    item.is_array() ? gather_texts(item, texts) : texts.push_back(item.is_null() ? "" : item.string());
  }
}

std::vector<std::string> read_texts(const JsonPlace& input, const Shape& shape, std::string_view& binary) {
  std::vector<std::string> texts;
  if (const std::optional<JsonPlace> size = parameter(input, "binary_data_size")) {
    const std::string_view bytes = take_bytes(*size, binary);
    texts = within(input.path(), [&] { return unpack_texts(bytes); });
  } else {
    gather_texts(input["data"], texts);
  }
  if (std::ssize(texts) != within(input.path(), [&] { return TensorType{DType::boolean, shape}.size(); }))
    input.refuse(R"(it has {} texts, but "shape" is {})", texts.size(), text_of(shape));
  return texts;
}

// Nothing is allocated until the size is known to be that of data which has arrived.
Tensor read_tensor(const JsonPlace& input, const TensorType& type, std::string_view& binary) {
  const size_t bytes = within(input.path(), [&] { return type.bytes(); });

  if (const std::optional<JsonPlace> size = parameter(input, "binary_data_size")) {
    if (std::cmp_not_equal(size->integer(0), bytes))
      size->refuse("it is {}, but {} has {} bytes", size->integer(), text_of(type), bytes);
    const std::string_view elements = take_bytes(*size, binary);
    Tensor tensor(type);
    std::ranges::copy(elements, static_cast<char*>(tensor.data()));
    return tensor;
  }
  const JsonPlace data = input["data"];
  const Tensor tensor = tensor_from_json(data, type, Null::is_nan);
  const bool is_flat = tensor.shape().size() <= 1 || tensor.size() == 0;
  if (is_flat ? tensor.size() != type.size() : tensor.shape() != type.shape) {
    data.refuse("it has shape {}, but \"shape\" is {}", text_of(tensor.shape()), text_of(type.shape));
  }
  return tensor.reshaped(type.shape);
}

Payload read_input(const JsonPlace& input, std::string_view& binary) {
  Payload read{input["name"].string(), {}, {}};
  const size_t datatype = input["datatype"].choice(kDatatypes);
  for (const JsonPlace& extent : input["shape"].items(kMostAxes)) read.shape.push_back(extent.integer(0));
  if (datatype < std::size(kDTypes)) {
    read.tensor = read_tensor(input, {kDTypes[datatype], read.shape}, binary);
  } else {
    read.texts = read_texts(input, read.shape, binary);
  }
  return read;
}

std::string header_of(const Signature::Port& port) {
  return fmt::format(R"("name": {}, "datatype": "{}", "shape": [{}])", json_string(port.name),
                     port.dtype ? kDatatypes[static_cast<int>(*port.dtype) - 1] : kDatatypes.back(),
                     fmt::join(port.shape, ", "));
}

std::string json_data(const Payload& output) {
  return output.tensor ? flat_json(*output.tensor)
                       : fmt::format("[{}]", fmt::join(texts_of(output.texts, json_string), ", "));
}

// The protocol's parameters cannot nest, so each op has one of its own.
std::string parameters_of(const PipelineInfo& pipeline, const std::string& warning = {}) {
  std::map<std::string, std::set<Version>> versions;
  for (const PipelineInfo::Node& node : pipeline.nodes) versions[node.op].insert(node.version);
  const auto text = [](const auto& op) {
    return fmt::format(R"("version:{}": "{}")", op.first, fmt::join(texts_of(op.second, &Version::text), ","));
  };
  std::vector<std::string> members = texts_of(versions, text);
  if (!warning.empty()) members.push_back(R"("warning": )" + json_string(warning));
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

}  // namespace

InferenceRequest read_inference_request(const HttpRequest& request,
                                        const std::function<bool(const std::string&)>& is_declared) {
  const std::string_view body = request.body;
  const size_t length = json_length(request);
  std::string_view binary = body.substr(length);
  const JsonPlace root = within("the request", [&] { return parse_tensor_json(body.substr(0, length)); });
  const JsonPlace inputs = within("the request", [&] { return root["inputs"]; });

  InferenceRequest read;
  std::set<std::string> names;
  if (const auto id = optional_member(root, "id")) read.id = id->string();
  for (const JsonPlace& input : inputs.items(kMostTensors)) {
    const std::string name = input["name"].string();
    if (!is_declared(name)) {
      if (const std::optional<JsonPlace> size = parameter(input, "binary_data_size")) take_bytes(*size, binary);
      continue;
    }
    if (!names.insert(name).second) input.refuse("{} is given twice", in_quotes(name));
    read.inputs.push_back(read_input(input, binary));
  }
  if (!binary.empty()) fail("the body has {} bytes more than its inputs' binary_data_size add up to", binary.size());

  if (const auto all_binary = parameter(root, "binary_data_output")) read.binary_outputs = all_binary->boolean();
  const std::optional<JsonPlace> outputs = optional_member(root, "outputs");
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
                                const InferenceResult& result) {
  const Payloads& outputs = result.outputs;
  std::vector<InferenceRequest::Output> wanted = request.outputs;
  for (size_t at = 0; request.outputs.empty() && at < outputs.size(); ++at)
    wanted.push_back({outputs[at].name, request.binary_outputs});

  HttpResponse response;
  std::string& body = response.body;
  body = fmt::format(R"({{"model_name": {}, "model_version": "1", {}"parameters": {}, "outputs": [)",
                     json_string(model), request.id ? fmt::format(R"("id": {}, )", json_string(*request.id)) : "",
                     parameters_of(pipeline, result.warning));
  std::vector<Tensor> binaries;
  const char* separator = "";
  for (const auto& [name, binary] : wanted) {
    const int index = index_of(outputs, name);
    if (index < 0) fail("the model has no output {}{}", in_quotes(name), suggestion(name, names_of(outputs)));
    const Payload& output = outputs[index];
    const auto dtype = output.tensor ? std::optional(output.tensor->dtype()) : std::nullopt;
    body += fmt::format("{}{{{}, ", std::exchange(separator, ", "), header_of({name, dtype, output.shape}));
    body += binary ? fmt::format(R"("parameters": {{"binary_data_size": {}}})",
                                 binaries.emplace_back(packed(output)).bytes())
                   : R"("data": )" + json_data(output);
    body += '}';
  }
  body += "]}";
  if (binaries.empty()) return response;
  response.headers = {{"Content-Type", "application/octet-stream"}, {kJsonLength, std::to_string(body.size())}};
  body.reserve(
      std::transform_reduce(binaries.begin(), binaries.end(), body.size(), std::plus(), std::mem_fn(&Tensor::bytes)));
  for (const Tensor& each : binaries) body += bytes_of(each);
  return response;
}

std::string server_metadata() {
  return R"({"name": "opdock", "version": ")" OPDOCK_VERSION R"(", "extensions": ["binary_tensor_data"]})";
}

std::string model_metadata(const std::string& model, const Signature& signature, const PipelineInfo& pipeline) {
  const auto text = [](const Signature::Port& port) { return "{" + header_of(port) + "}"; };
  return fmt::format(
      R"({{"name": {}, "versions": ["1"], "platform": "opdock", "parameters": {}, "inputs": [{}], "outputs": [{}]}})",
      json_string(model), parameters_of(pipeline), fmt::join(texts_of(signature.inputs, text), ", "),
      fmt::join(texts_of(signature.outputs, text), ", "));
}

}  // namespace opdock

#include "core/fail.h"
#include "core/wording.h"
#include "serve/served.h"

namespace opdock {
namespace {

class ServedPipeline final : public Served {
 public:
  explicit ServedPipeline(Pipeline pipeline) : pipeline_(std::move(pipeline)) {}

  const Pipeline& pipeline() const override { return pipeline_; }

  Signature signature() const override {
    const std::shared_ptr<const PipelineInfo> info = pipeline_.info();
    Signature ports;
    for (const auto& [name, type] : info->inputs) ports.inputs.push_back({name, type.dtype, type.shape});
    for (const auto& [name, type] : info->outputs) ports.outputs.push_back({name, type.dtype, type.shape});
    return ports;
  }

  bool declares(const std::string& input) const override { return index_of(pipeline_.info()->inputs, input) >= 0; }

  InferenceResult infer(const InferenceRequest& request, Session& session, const OpenSession& /*open*/) const override {
    Tensors tensors;
    for (const Payload& input : request.inputs) {
      if (!input.tensor) fail("{} is BYTES, but a pipeline takes only numbers", in_quotes(input.name));
      tensors[input.name] = *input.tensor;
    }
    session.set_inputs(tensors);
    const Tensors& results = session.run();
    Payloads outputs;
    for (const PipelineInfo::Port& port : session.info()->outputs)
      outputs.push_back(Payload::of(port.name, results.at(port.name)));
    return {std::move(outputs)};
  }

 private:
  Pipeline pipeline_;
};

}  // namespace

ServedFile served_pipeline(Host& host, const std::filesystem::path& file, Device device) {
  ServedFile served;
  served.versions->set(std::make_shared<ServedPipeline>(host.load(file, device)));
  return served;
}

}  // namespace opdock

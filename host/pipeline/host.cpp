#include <opdock/host.h>

#include "core/backend.h"
#include "pipeline/pipeline_follower.h"

namespace opdock {

Pipeline plan_pipeline(Host& host, PipelineConfig config, Device device) {
  const DeviceScope scope(device);  // A device that cannot be used must not be taken for a bad plugin.
  const std::string source = config.source;
  return within_file(source, [&] { return PipelineFollower::start(host, std::move(config), device, {}); });
}

Pipeline Host::load(const std::filesystem::path& file, Device device) {
  const DeviceScope scope(device);
  return within_file(file, [&] {
    if (file.extension() == ".safetensors") fail("it holds tensors, as a trained model does; a pipeline is JSON");
    const std::string text = File::open(file).read_all(kLargestConfig);
    PipelineFollower::Source source;
    if (std::filesystem::is_regular_file(file)) source = {tidied(file), FileStamp(text)};
    return PipelineFollower::start(*this, parse_config(text, file), device, std::move(source));
  });
}

Pipeline Host::parse(std::string_view json, const std::filesystem::path& source, Device device) {
  return plan_pipeline(*this, within_file(source, [&] { return parse_config(json, source); }), device);
}

}  // namespace opdock

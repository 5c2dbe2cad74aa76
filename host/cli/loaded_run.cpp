#include "cli/loaded_run.h"

#include <opdock/formats.h>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock::cli {
namespace {

// Without the warning, a broken new version would be passed over for an old one in silence.
Pipeline load_with_warnings(const HostOptions& options, const RunArguments& arguments) {
  Host host(options);
  Pipeline pipeline = host.load(arguments.pipeline, Device::named(arguments.device));
  for (const PluginFile& found : host.plugin_files()) {
    if (found.skipped.empty() || (found.file.extension() != ".so" && std::filesystem::is_regular_file(found.file)))
      continue;
    fmt::print(stderr, "warning: {}\n", on_one_line(fmt::format("skipped {}: {}", found.file.string(), found.skipped)));
  }
  return pipeline;
}

}  // namespace

LoadedRun::LoadedRun(const HostOptions& options, const RunArguments& arguments)
    : session_(load_with_warnings(options, arguments)) {
  const std::shared_ptr<const PipelineInfo> info = session_.info();
  Tensors inputs;
  std::vector<std::string> files;
  if (!arguments.inputs.empty()) inputs = read_tensors(files.emplace_back(arguments.inputs), info->inputs);
  for (const auto& [name, file] : arguments.named_inputs) {
    if (index_of(info->constants, name) >= 0)
      fail("{}: {} is a constant, so --input cannot replace it", info->source, in_quotes(name));
    if (index_of(info->inputs, name) < 0) {
      fmt::print(stderr, "warning: {} declares no input {}{}\n", info->source, in_quotes(name),
                 suggestion(name, names_of(info->inputs)));
      continue;
    }
    inputs[name] = read_npy(files.emplace_back(file));
  }
  session_.set_inputs(inputs);
  data_files_ =
      files.empty() ? "give the data with --inputs FILE or --input NAME=FILE" : "the data is from " + listed(files);
}

const Tensors& LoadedRun::run() {
  try {
    return session_.run();
  } catch (const Error& error) {
    fail("{} ({})", error.what(), data_files_);
  }
}

}  // namespace opdock::cli

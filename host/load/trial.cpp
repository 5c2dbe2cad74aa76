#include "load/trial.h"

#include <csignal>
#include <cstring>
#include <sstream>

#include "core/backend.h"
#include "core/fail.h"
#include "core/wording.h"
#include "load/examples.h"
#include "load/plugin_file.h"

namespace opdock {
namespace {

constexpr int kPatienceForPtx = 30;  // Five minutes, with the usual time limit.

std::string last_words(const Ending& ending) {
  const size_t end = ending.output.find_last_not_of(" \n\r\t");
  return end == std::string::npos ? "" : "; it printed: " + on_one_line(ending.output.substr(0, end + 1));
}

template <class Announce>
void try_examples(const std::shared_ptr<const Plugin>& plugin, Device device, const Announce& announce) {
  for (const Op& op : ops_of(plugin)) {
    for (const KernelSchema& kernel : op.schema().kernels) {
      if (kernel.device != device.kind || kernel.isa > best_isa()) continue;
      announce(fmt::format("running the examples of {} ({})", op.schema().name, text_of(kernel)));
      run_examples(op, kernel, device);
    }
  }
}

void try_plugin(const std::shared_ptr<const Plugin>& plugin, const std::vector<Device>& gpus) {
  const auto announce = [](const std::string& text) { report(kDoing, text); };
  try_examples(plugin, kCpu, announce);
  for (const Device gpu : has_cuda_kernels(plugin->schema()) ? gpus : std::vector<Device>()) {
    try {
      prepare_with_patience(*plugin, gpu);
      try_examples(plugin, gpu, announce);
    } catch (const DeviceBusy&) {
      report(kBusy, gpu.name());
    }
  }
  report(kDoing, "unloading");
}

ErrorKind kind_of_accident(const Ending& ending) {
  // The system kills when memory runs out, and before its first report the helper has not touched the plugin.
  const bool is_plugins_doing = !ending.timed_out && ending.signal != SIGKILL && !ending.report.empty();
  return is_plugins_doing ? ErrorKind::plugin_failure : ErrorKind::limit;
}

// Returns the GPUs that were busy.
std::vector<Device> require_passed(const Ending& ending) {
  std::string doing = "the helper was starting";
  ErrorKind kind = ErrorKind::plugin_failure;
  std::vector<Device> busy;
  for (const auto& [word, text] : report_lines(ending)) {
    if (word == kPassed) return busy;
    if (word == kFailed) fail(kind, "{}{}", text, last_words(ending));
    if (word == kBusy) busy.push_back(Device::named(text));
    for (const ErrorKind each : kErrorKinds) kind = word == kKind && text == name_of(each) ? each : kind;
    doing = text;
  }
  throw Error(kind_of_accident(ending), describe_accident(ending, doing));
}

}  // namespace

std::unique_ptr<Process> Helper::start(const std::vector<std::string>& arguments, const File& copy) const {
  return std::make_unique<Process>(program, arguments, copy, [usual = time_limit](const Ending& so_far) {
    const std::string_view lines = so_far.report;
    const size_t last_line = lines.substr(0, lines.size() - 1).rfind('\n') + 1;
    return lines.substr(last_line).starts_with(kPreparing) ? kPatienceForPtx * usual : usual;
  });
}

Ending Helper::run(const std::vector<std::string>& arguments, const File& copy) const {
  const std::unique_ptr<Process> process = start(arguments, copy);
  while (!process->ends_within(time_limit)) {
  }
  return process->ending();
}

void report(std::string_view word, const std::string& text) {
  File channel(kReportDescriptor);
  channel.write(fmt::format("{} {}\n", word, on_one_line(text)));
  channel.release();
}

void prepare_with_patience(const Plugin& plugin, Device gpu) {
  report(kPreparing, "preparing for " + gpu.name());
  plugin.prepare(gpu);
}

std::vector<std::pair<std::string, std::string>> report_lines(const Ending& ending) {
  std::vector<std::pair<std::string, std::string>> lines;
  std::istringstream report(ending.report);
  for (std::string word, text; std::getline(report, word, ' ') && std::getline(report, text);)
    lines.emplace_back(word, text);
  return lines;
}

std::string describe_accident(const Ending& ending, std::string_view doing) {
  std::string what = fmt::format("called exit({})", ending.exit_status);
  if (ending.signal != 0) what = fmt::format("crashed ({})", strsignal(ending.signal));
  if (ending.timed_out)
    what = fmt::format("hung, past the time limit of {:g} s,", static_cast<double>(ending.time_limit.count()) / 1000);
  return fmt::format("it {} while {}{}", what, doing, last_words(ending));
}

Trial::Trial(const Helper& helper, File copy, std::filesystem::path file, const std::vector<Device>& gpus)
    : copy_(std::move(copy)), file_(std::move(file)) {
  std::vector<std::string> arguments = texts_of(gpus, &Device::name);
  arguments.insert(arguments.begin(), "try");
  helper_ = helper.start(arguments, copy_);
}

std::shared_ptr<Plugin> Trial::conclude() {
  const std::vector<Device> busy = require_passed(helper_->ending());
  std::shared_ptr<Plugin> plugin = map_plugin(std::move(copy_), file_);
  for (const Device gpu : busy) try_examples(plugin, gpu, [](const std::string& /*doing*/) {});
  return plugin;
}

void run_trial(File copy, const std::vector<Device>& gpus) {
  try {
    report(kDoing, "loading");
    try_plugin(map_plugin(std::move(copy), "plugin"), gpus);
    report(kPassed);
  } catch (const Error& error) {
    report(kKind, std::string(name_of(error.kind())));
    report(kFailed, error.what());
  } catch (const std::bad_alloc&) {
    report(kKind, std::string(name_of(ErrorKind::out_of_memory)));
    report(kFailed, "the helper ran out of memory");
  } catch (const std::exception& error) {
    report(kFailed, error.what());
  }
}

}  // namespace opdock

#include "plugins/trial.h"

#include <cstring>
#include <sstream>

#include "core/fail.h"
#include "core/wording.h"
#include "plugins/examples.h"
#include "plugins/plugin.h"

namespace opdock {
namespace {

std::string last_words(const Ending& ending) {
  const size_t end = ending.output.find_last_not_of(" \n\r\t");
  return end == std::string::npos ? "" : "; it printed: " + on_one_line(ending.output.substr(0, end + 1));
}

void try_op(const Op& op, const std::vector<Device>& devices) {
  for (const Device device : devices) {
    for (const KernelSchema& kernel : op.schema().kernels) {
      if (kernel.device != device.kind || kernel.isa > best_isa()) continue;
      report(kDoing, fmt::format("running the examples of {} ({})", op.schema().name, text_of(kernel)));
      run_examples(op, kernel, device);
    }
  }
}

}  // namespace

void report(std::string_view word, const std::string& text) {
  File channel(kReportDescriptor);
  channel.write(fmt::format("{} {}\n", word, on_one_line(text)));
  channel.release();
}

std::vector<std::pair<std::string, std::string>> report_lines(const Ending& ending) {
  std::vector<std::pair<std::string, std::string>> lines;
  std::istringstream report(ending.report);
  for (std::string word, text; std::getline(report, word, ' ') && std::getline(report, text);)
    lines.emplace_back(word, text);
  return lines;
}

std::string describe_accident(const Ending& ending, std::string_view doing, std::chrono::milliseconds time_limit) {
  std::string what = fmt::format("called exit({})", ending.exit_status);
  if (ending.signal != 0) what = fmt::format("crashed ({})", sigdescr_np(ending.signal));
  if (ending.timed_out)
    what = fmt::format("hung, past the time limit of {:g} s,", static_cast<double>(time_limit.count()) / 1000);
  return fmt::format("it {} while {}{}", what, doing, last_words(ending));
}

void try_in_helper(const Helper& helper, const File& copy, const std::vector<Device>& gpus) {
  std::vector<std::string> arguments = texts_of(gpus, &Device::name);
  arguments.insert(arguments.begin(), "try");
  const Ending ending = run_process(helper.program, arguments, copy, helper.time_limit);
  std::string doing = "the helper was starting";
  for (const auto& [word, text] : report_lines(ending)) {
    if (word == kPassed) return;
    if (word == kFailed) fail("{}{}", text, last_words(ending));
    doing = text;
  }
  throw Error(describe_accident(ending, doing, helper.time_limit));
}

void run_trial(File copy, const std::vector<Device>& gpus) {
  std::vector<Device> devices = gpus;
  devices.insert(devices.begin(), kCpu);
  try {
    report(kDoing, "loading");
    for (const Op& op : ops_of(std::make_shared<const Plugin>(std::move(copy), "plugin"))) {
      try_op(op, devices);
      report(kDoing, "unloading");
    }
    report(kPassed);
  } catch (const std::exception& error) {
    report(kFailed, error.what());
  }
}

}  // namespace opdock

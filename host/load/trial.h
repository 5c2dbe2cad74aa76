// Trying a plugin in the helper process, where a crash or a hang harms nothing.
#pragma once

#include <opdock/device.h>
#include <opdock/error.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/process.h"

namespace opdock {

class Plugin;

struct Helper {
  std::filesystem::path program;
  std::chrono::milliseconds time_limit;

  std::unique_ptr<Process> start(const std::vector<std::string>& arguments, const File& copy) const;
  Ending run(const std::vector<std::string>& arguments, const File& copy) const;
};

/// The helper's report is lines of "WORD text". Only `passed` or `failed` ends it, so a plugin that calls exit(0)
/// does not pass.
inline constexpr std::string_view kDoing = "doing";
inline constexpr std::string_view kPreparing = "preparing";  ///< As `doing`, with a longer time limit.
inline constexpr std::string_view kBusy = "busy";            ///< The text names a GPU that the helper cannot use.
inline constexpr std::string_view kKind = "kind";            ///< Of the failure that follows.
inline constexpr std::string_view kPassed = "passed";
inline constexpr std::string_view kFailed = "failed";

/// In the helper.
void report(std::string_view word, const std::string& text = {});
/// In the helper. A GPU that is newer than the plugin's code first compiles its PTX, which can take minutes.
void prepare_with_patience(const Plugin& plugin, Device gpu);

/// In the host: the report's lines, as word and text.
std::vector<std::pair<std::string, std::string>> report_lines(const Ending& ending);
/// Such as "it crashed (Segmentation fault) while loading", for a helper that did not finish its report.
std::string describe_accident(const Ending& ending, std::string_view doing);

/// In the host. A plugin passes if the helper can load it, run its examples on the CPU and on `gpus`, and unload it.
class Trial {
 public:
  /// Starts the helper. `copy` is the private copy of `file`.
  Trial(const Helper& helper, File copy, std::filesystem::path file, const std::vector<Device>& gpus);

  Process& helper() { return *helper_; }
  /// Once the helper has ended: maps the plugin, or throws why it failed. A GPU in exclusive mode admits only the
  /// host, which runs the examples for that one here.
  std::shared_ptr<Plugin> conclude();

 private:
  File copy_;
  std::filesystem::path file_;
  std::unique_ptr<Process> helper_;
};

/// In the helper: the other side of that.
void run_trial(File copy, const std::vector<Device>& gpus);

}  // namespace opdock

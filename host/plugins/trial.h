// Trying a plugin in the helper process, where a crash or a hang harms nothing.
#pragma once

#include <opdock/device.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/process.h"

namespace opdock {

struct Helper {
  std::filesystem::path program;
  std::chrono::milliseconds time_limit;
};

/// The helper's report is lines of "WORD text". Only `passed` or `failed` ends it, so a plugin that calls exit(0)
/// does not pass.
inline constexpr std::string_view kDoing = "doing";
inline constexpr std::string_view kPassed = "passed";
inline constexpr std::string_view kFailed = "failed";

/// In the helper.
void report(std::string_view word, const std::string& text = {});

/// In the host: the report's lines, as word and text.
std::vector<std::pair<std::string, std::string>> report_lines(const Ending& ending);
/// Such as "it crashed (Segmentation fault) while loading", for a helper that did not finish its report.
std::string describe_accident(const Ending& ending, std::string_view doing, std::chrono::milliseconds time_limit);

/// In the host: throws unless the copy loads, passes its examples on the CPU and on `gpus`, and unloads.
void try_in_helper(const Helper& helper, const File& copy, const std::vector<Device>& gpus);
/// In the helper: the other side of that.
void run_trial(File copy, const std::vector<Device>& gpus);

}  // namespace opdock

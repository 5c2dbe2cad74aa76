// Runs a program that may crash or hang, and collects what it said.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/file.h"

namespace opdock {

/// The descriptors that the program finds open, beside the standard ones.
inline constexpr int kReportDescriptor = 3;
inline constexpr int kInputDescriptor = 4;

struct Ending {
  std::string report;  ///< What it wrote to kReportDescriptor.
  std::string output;  ///< The end of what it wrote to stdout and stderr.
  bool timed_out = false;
  std::chrono::milliseconds time_limit{};  ///< The last that applied.
  int signal = 0;
  int exit_status = 0;
};

/// How long the program may be silent, after what it has reported so far.
using TimeLimit = std::function<std::chrono::milliseconds(const Ending& so_far)>;

/// Spawns it, without a fork. When it has reported nothing for the time limit, it and its children are killed.
Ending run_process(const std::filesystem::path& program, const std::vector<std::string>& arguments, const File& input,
                   const TimeLimit& time_limit);

}  // namespace opdock

// A program that may crash or hang, and what it said.
#pragma once

#include <sys/types.h>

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

/// It and its children are killed when it has reported nothing for the time limit, or when this is destroyed.
class Process {
 public:
  /// Spawns it, without a fork.
  Process(const std::filesystem::path& program, const std::vector<std::string>& arguments, const File& input,
          TimeLimit time_limit);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Collects what it says for up to that long, and returns whether it has ended.
  bool ends_within(std::chrono::milliseconds patience);
  const Ending& ending() const { return ending_; }
  /// In a forked child, which must leave it to the parent.
  bool is_inherited() const;

 private:
  using Clock = std::chrono::steady_clock;

  bool listen(std::chrono::nanoseconds pause);
  void reap();

  TimeLimit time_limit_;
  File output_;
  File report_;
  pid_t child_ = 0;  // Zero once it is reaped.
  uint32_t fork_depth_;
  Clock::time_point deadline_;
  Ending ending_;
};

/// The child calls this first, so that it keeps no other file of its parent open.
void close_inherited_files();

}  // namespace opdock

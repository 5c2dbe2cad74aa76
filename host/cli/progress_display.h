// Shows training's progress on stderr: a bar on a terminal, and plain lines in a log.
#pragma once

#include <chrono>

#include "train/trainer.h"

namespace opdock::cli {

class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  /// Takes the bar away.
  ~ProgressDisplay();

  void show(const TrainingProgress& progress);

 private:
  bool is_terminal_;
  int64_t logged_steps_ = 0;
  std::chrono::steady_clock::time_point shown_;
};

}  // namespace opdock::cli

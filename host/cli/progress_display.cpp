#include "cli/progress_display.h"

#include <unistd.h>

#include <cstdio>

namespace opdock::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kBarWidth = 16;
constexpr int64_t kStepsAlwaysLogged = 20;  // Later ones get at most a line a second.
constexpr const char* kClearLine = "\r\033[K";

std::string text_of(const TrainingProgress& progress) {
  std::string text = fmt::format("{} {}/{}", progress.step_name, progress.steps, progress.most_steps);
  if (progress.steps > 0) text += fmt::format(", objective {:.7g}", progress.objective);
  if (progress.dev_metric)
    text += fmt::format(", dev {} {:.5g}", progress.dev_metric->first, progress.dev_metric->second);
  return text;
}

}  // namespace

ProgressDisplay::ProgressDisplay() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressDisplay::~ProgressDisplay() {
  if (is_terminal_) std::fputs(kClearLine, stderr);
}

void ProgressDisplay::show(const TrainingProgress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (is_terminal_) {
    if (now - shown_ < 100ms) return;
    const double share =
        (static_cast<double>(progress.steps) + progress.share_of_next) / static_cast<double>(progress.most_steps);
    const std::string filled(static_cast<size_t>(share * kBarWidth), '#');
    std::fputs(fmt::format("{}[{:-<{}}] {}", kClearLine, filled, kBarWidth, text_of(progress)).c_str(), stderr);
  } else {
    if (progress.steps == logged_steps_ || (progress.steps > kStepsAlwaysLogged && now - shown_ < 1s)) return;
    logged_steps_ = progress.steps;
    std::fputs((text_of(progress) + "\n").c_str(), stderr);
  }
  shown_ = now;
}

}  // namespace opdock::cli

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "cli/commands.h"
#include "cli/progress_display.h"
#include "core/whole_file.h"

namespace opdock::cli {
namespace {
namespace fs = std::filesystem;

std::atomic<bool> is_interrupted = false;

// A second signal ends the process at once.
void catch_interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { is_interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

Report run_with_display(Trainer& trainer) {
  catch_interruptions();
  ProgressDisplay display;
  return trainer.run([&](const TrainingProgress& progress) {
    display.show(progress);
    return !is_interrupted;
  });
}

}  // namespace

void train(const HostOptions& options, const ModelArguments& arguments, bool json) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<fs::path> sources = {arguments.model};
  Training training{.config = arguments.model, .settings = arguments.settings, .encoding = arguments.encoding};
  for (const auto& [split, file] : arguments.splits) training.splits[split] = sources.emplace_back(file);
  if (arguments.seed) training.settings.emplace_back("optimiser.seed", std::to_string(*arguments.seed));
  training.warn = [](const std::string& warning) {
    fmt::print(stderr, "{}warning: {}\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", warning);
  };
  require_writable(arguments.output, sources);

  Host host(options);
  Model model(recipe_for(host, training));
  require_writable(arguments.output, model.recipe.constant_files());
  Trainer trainer(model, training);
  Report report = run_with_display(trainer);
  model.save(arguments.output);
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  fmt::print("{}", json ? json_of(report) + "\n" : text_of(report));
}

}  // namespace opdock::cli

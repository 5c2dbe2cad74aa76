#include <fmt/chrono.h>

#include <cstdio>
#include <cstdlib>

#include "cli/commands.h"

namespace opdock::cli {
namespace {

// A log that cannot be written is no reason to stop serving.
void log(const std::string& line) {
  std::fputs(fmt::format("{:%FT%TZ} {}\n", fmt::gmtime(std::time(nullptr)), line).c_str(), stderr);
}

}  // namespace

void serve(const HostOptions& options, const std::vector<std::filesystem::path>& pipelines, const ServeOptions& serving,
           bool watch) {
  Host host(options);
  const std::shared_ptr<void> logging = host.subscribe([](const Event& event) { log(event.text()); });
  Server server(host, pipelines, serving);
  if (watch) host.watch();
  log("listening on " + server.url());
  server.run();
  log("stopped");
  if (server.is_running_abandoned_requests()) std::_Exit(0);
}

}  // namespace opdock::cli

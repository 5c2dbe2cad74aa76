#include <opdock/registry.h>

#include "registry/home.h"
#include "registry/reloader.h"

namespace opdock {
namespace {

VersionRange range_or_any(std::string_view version) {
  return version.empty() ? VersionRange() : VersionRange::parse(version);
}

struct Watching {
  std::mutex mutex;
  std::unique_ptr<Watcher> watcher;
};

}  // namespace

struct Registry::State {
  State(HostOptions given, const char* built_with)
      : options(std::move(given)),
        executor(make_thread_pool(options.threads)),
        home(find_home(options, built_with)),
        reloader(options, home) {}

  HostOptions options;
  std::shared_ptr<Executor> executor;
  std::filesystem::path home;
  Reloader reloader;
  PerProcess<Watching> watching;
};

Registry::Registry(HostOptions options, const char* built_with)
    : state_(std::make_unique<State>(std::move(options), built_with)) {}

Registry::~Registry() { unwatch(); }

Reloader& Registry::reloader() { return state_->reloader; }
const std::filesystem::path& Registry::home() const { return state_->home; }
const std::shared_ptr<Executor>& Registry::executor() const { return state_->executor; }

std::vector<PluginFile> Registry::add_plugins(const std::filesystem::path& place) {
  return reloader().add_plugins(place);
}

Op Registry::op(std::string_view name, std::string_view version) {
  const VersionRange range = range_or_any(version);
  const std::shared_ptr<const Catalog> catalog = reloader().catalog();
  return catalog->require(catalog->own_path, name, range);
}

LiveOp Registry::live_op(std::string_view name, std::string_view version) {
  return reloader().live_op(name, range_or_any(version));
}

std::vector<PluginFile> Registry::plugin_files() {
  const std::shared_ptr<const Catalog> catalog = reloader().catalog();
  return catalog->files(catalog->places);
}

void Registry::reload() { reloader().reload(); }

void Registry::watch() {
  Watching& watching = state_->watching.get();
  const std::lock_guard lock(watching.mutex);
  if (watching.watcher) return;
  watching.watcher =
      std::make_unique<Watcher>([&reloader = reloader()](const auto& closed) { return reloader.look(closed); },
                                state_->options.scan_interval, state_->options.use_change_notification);
}

void Registry::unwatch() {
  Watching& watching = state_->watching.get();
  std::unique_lock lock(watching.mutex);
  if (watching.watcher && reloader().events().is_inside_listener())
    throw Error("a listener cannot stop the thread that calls it");
  std::unique_ptr<Watcher> stopping = std::move(watching.watcher);
  lock.unlock();  // Its listeners may still call watch().
  if (!stopping) return;
  stopping.reset();
  reloader().abandon_trials();  // A helper dies with the thread that started it.
}

std::shared_ptr<void> Registry::subscribe(std::function<void(const Event&)> listener) {
  return reloader().events().subscribe(std::move(listener));
}

}  // namespace opdock

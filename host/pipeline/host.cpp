#include <opdock/host.h>

#include <mutex>
#include <thread>

#include "pipeline/home.h"
#include "pipeline/reloader.h"
#include "pipeline/watcher.h"

namespace opdock {

struct Host::State {
  State(HostOptions given, const char* built_with)
      : options(std::move(given)), reloader(options, find_home(options, built_with), events) {}

  // Listeners are called after the lock is let go, whether or not the action fails.
  template <class Action>
  auto locked(const Action& action) {
    const std::unique_ptr<EventQueue, decltype([](EventQueue* queue) { queue->deliver(); })> delivery(events.get());
    const std::lock_guard lock(mutex);
    return action();
  }

  Watcher::Outcome look(const std::set<std::filesystem::path>& closed) {
    return locked([&]() -> Watcher::Outcome {
      try {
        for (const std::filesystem::path& name : closed) reloader.doubt(name);
        const bool settled = reloader.reload();
        const bool still_running = reloader.free_retired();
        return {reloader.watched_paths(), !settled || still_running};
      } catch (const std::exception& error) {
        events->post(
            {Event::Kind::rejected, {}, fmt::format("a reload failed, and will be tried again: {}", error.what())});
        return {};
      }
    });
  }

  HostOptions options;
  std::shared_ptr<EventQueue> events = std::make_shared<EventQueue>();
  std::mutex mutex;
  Reloader reloader;
  std::mutex watching;
  std::unique_ptr<Watcher> watcher;
};

Host::Host(HostOptions options, const char* built_with)
    : state_(std::make_unique<State>(std::move(options), built_with)) {}

Host::~Host() { unwatch(); }

Pipeline Host::load(const std::filesystem::path& file, Device device) {
  return state_->locked([&] { return state_->reloader.load(file, std::nullopt, device); });
}

Pipeline Host::parse(std::string_view json, const std::filesystem::path& source, Device device) {
  return state_->locked([&] { return state_->reloader.load(source, json, device); });
}

std::vector<PluginFile> Host::add_plugins(const std::filesystem::path& place) {
  return state_->locked([&] { return state_->reloader.add_plugins(place); });
}

Op Host::op(std::string_view name, std::string_view version) {
  const VersionRange range = version.empty() ? VersionRange() : VersionRange::parse(version);
  return state_->locked([&] { return state_->reloader.op(name, range); });
}

std::vector<PluginFile> Host::plugin_files() {
  return state_->locked([&] { return state_->reloader.plugin_files(); });
}

void Host::reload() {
  state_->locked([&] { state_->reloader.reload(); });
  while (state_->locked([&] { return state_->reloader.free_retired(); }))
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void Host::watch() {
  const std::lock_guard lock(state_->watching);
  if (state_->watcher) return;
  state_->watcher =
      std::make_unique<Watcher>([state = state_.get()](const auto& closed) { return state->look(closed); },
                                state_->options.scan_interval, state_->options.use_change_notification);
}

void Host::unwatch() {
  std::unique_lock lock(state_->watching);
  const std::unique_ptr<Watcher> stopping = std::move(state_->watcher);
  lock.unlock();  // Its listeners may still call watch().
}

std::shared_ptr<void> Host::subscribe(std::function<void(const Event&)> listener) {
  return state_->events->subscribe(std::move(listener));
}

}  // namespace opdock

// Finds plugins and keeps them up to date. With bound_call.h, it is all that an adapter for a framework needs.
#pragma once

#include <opdock/error.h>
#include <opdock/event.h>
#include <opdock/live_op.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

// The CMake target defines it, so that an application finds the plugins of the opdock that it was built with.
#ifndef OPDOCK_HOME
#define OPDOCK_HOME ""
#endif

namespace opdock {

class Reloader;

struct HostOptions {
  /// Folders or files, searched after a pipeline's own and before OPDOCK_PLUGIN_PATH.
  std::vector<std::filesystem::path> plugins{};
  int threads = 0;  ///< 0: one for each core that the process may use.
  bool allow_world_writable_plugins = false;

  /// The folder with opdock's own plugins/ and libexec/. By default it is found relative to the program.
  std::filesystem::path home{};
  /// The program that tries a plugin before the host loads it. By default, libexec/opdock-helper in `home`.
  std::filesystem::path helper{};
  std::chrono::milliseconds helper_timeout{10'000};

  /// How often watch() looks for changes that the system did not announce.
  std::chrono::milliseconds scan_interval{500};
  bool use_change_notification = true;
};

/// Any threads may use it at once, and a forked child may go on with it. Its ops may outlive it, but then no longer
/// reload.
class Registry {
 public:
  /// Leave `built_with` out: its default carries OPDOCK_HOME from the application's build into the library.
  explicit Registry(HostOptions options = {}, const char* built_with = OPDOCK_HOME);
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry();

  /// Puts a folder or file at the front of the search path, and returns its files. Live ops move to them at once, and
  /// pipelines at the next reload. A place that does not exist is refused.
  std::vector<PluginFile> add_plugins(const std::filesystem::path& place);

  // The first of these three to be called reads the plugins. After that, none of them waits for a reload.
  /// `version` is "1", "1.2", "1.2.3", or empty for any. The newest match wins.
  Op op(std::string_view name, std::string_view version = {});
  /// Starts as op() does. Without a version, it stays within the major version that it started on.
  LiveOp live_op(std::string_view name, std::string_view version = {});
  /// Of every place that is searched, by a host's pipelines too.
  std::vector<PluginFile> plugin_files();

  /// The folder of opdock's own plugins and presets.
  const std::filesystem::path& home() const;
  /// The thread pool, of HostOptions::threads.
  const std::shared_ptr<Executor>& executor() const;

  /// Looks at every file of a plugin, pipeline, constant or model now, and swaps in what changed. A bad file becomes an
  /// event. It returns once the pipelines' runs on old versions have ended, and those are unloaded.
  void reload();
  /// Does that on a thread of its own whenever something changes, until unwatch() or the registry's end. A forked
  /// child does not inherit the thread.
  void watch();
  /// Waits for that thread, so a listener must not call it.
  void unwatch();
  /// The listener is called for one event at a time, on the thread that loads or reloads, until the result is
  /// dropped. It may use the registry, but not destroy it. What it throws is ignored.
  [[nodiscard]] std::shared_ptr<void> subscribe(std::function<void(const Event&)> listener);

 private:
  friend class Reloader;
  Reloader& reloader();

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opdock

// Finds plugins, loads pipelines, and keeps both up to date. The one header that an application needs.
#pragma once

#include <opdock/error.h>
#include <opdock/event.h>
#include <opdock/op.h>
#include <opdock/pipeline.h>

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

/// Any threads may use a host at once. Its pipelines and ops may outlive it, but then no longer reload.
class Host {
 public:
  /// Leave `built_with` out: its default carries OPDOCK_HOME from the application's build into the library.
  explicit Host(HostOptions options = {}, const char* built_with = OPDOCK_HOME);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  /// Checks all that can be checked without data, and plans the pipeline.
  Pipeline load(const std::filesystem::path& file, Device device = kCpu);
  /// The same, from text. Errors name `source`, and plugin paths are relative to its folder.
  Pipeline parse(std::string_view json, const std::filesystem::path& source = "pipeline", Device device = kCpu);

  /// Puts a folder or file at the front of the host's search path, and returns its files. Pipelines move to them at
  /// the next reload. A place that does not exist is refused.
  std::vector<PluginFile> add_plugins(const std::filesystem::path& place);
  /// `version` is "1", "1.2", "1.2.3", or empty for any. The newest match wins.
  Op op(std::string_view name, std::string_view version = {});
  /// Every place that the host or its pipelines search.
  std::vector<PluginFile> plugin_files();

  /// Looks at every plugin file and pipeline file now, and swaps in what changed. A bad file becomes an event.
  /// It returns once the calls into old versions have ended, and those are unloaded.
  void reload();
  /// Does that on a thread of its own whenever something changes, until unwatch() or the host's end.
  void watch();
  /// Waits for that thread, so a listener must not call it. Call it before a fork.
  void unwatch();
  /// The listener is called for one event at a time, on the thread that loads or reloads, until the result is
  /// dropped. It may use the host, but not destroy it. What it throws is ignored.
  [[nodiscard]] std::shared_ptr<void> subscribe(std::function<void(const Event&)> listener);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opdock
